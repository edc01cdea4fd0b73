"""Download PASCAL VOC, verify it, and unpack it as VOC2007/ and VOC2012/. Run it again to go on after a failure."""

from __future__ import annotations

import argparse
import hashlib
import http.client
import shutil
import sys
import tarfile
import tempfile
import urllib.request
from collections.abc import Sequence
from pathlib import Path

HOME = "http://host.robots.ox.ac.uk/pascal/VOC"
# The MD5 sums are those that torchvision verifies the same archives with.
ARCHIVES = {
    "2007": {
        "VOCtrainval_06-Nov-2007.tar": "c52e279531787c972589f7e41ab4ae64",
        "VOCtest_06-Nov-2007.tar": "b6e924de25625d8de591ea690078ad9f",
    },
    "2012": {"VOCtrainval_11-May-2012.tar": "6cd6e144f989b92b3379bac3b3de84fd"},
}
_TIMEOUT_SECONDS = 60


def _md5(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()


def _fetch(url: str, archive: Path, md5: str) -> None:
    if archive.exists():
        if _md5(archive) != md5:
            sys.exit(f"error: {archive}: its MD5 sum is not {md5}. Remove it, and it will be downloaded.")
        return
    print(f"Downloading {url}", flush=True)
    partial = archive.with_suffix(".partial")
    try:
        with urllib.request.urlopen(url, timeout=_TIMEOUT_SECONDS) as response, partial.open("wb") as stream:
            shutil.copyfileobj(response, stream)
        if _md5(partial) != md5:
            raise ValueError(f"what arrived does not have the MD5 sum {md5}")
        partial.rename(archive)
    except (OSError, ValueError, http.client.HTTPException) as error:
        sys.exit(f"error: {url}: {error}. Try again, give a --mirror, or put {archive.name} into {archive.parent}.")
    finally:
        partial.unlink(missing_ok=True)


def prepare(year: str, folder: Path, mirror: str | None) -> None:
    target = folder / f"VOC{year}"
    if target.exists():
        print(f"{target} is there already, and is left as it is.")
        return
    folder.mkdir(parents=True, exist_ok=True)
    for name, md5 in ARCHIVES[year].items():
        _fetch(f"{mirror.rstrip('/') if mirror else f'{HOME}/voc{year}'}/{name}", folder / name, md5)
    # The data set gets its name only once it is whole.
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        for name in ARCHIVES[year]:
            with tarfile.open(folder / name) as archive:
                archive.extractall(scratch, filter="data")
        Path(scratch, "VOCdevkit", target.name).rename(target)
    print(f"{target} is ready. Its .tar files in {folder} can be deleted.")


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("years", nargs="+", choices=list(ARCHIVES))
    parser.add_argument("--to", type=Path, default=Path(__file__).parent, metavar="DIR", help="by default datasets/")
    parser.add_argument("--mirror", metavar="URL", help="a folder on another server that holds the same archives")
    args = parser.parse_args(argv)
    for year in args.years:
        prepare(year, args.to, args.mirror)


if __name__ == "__main__":
    main()
