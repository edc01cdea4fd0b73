"""A working copy of the fixtures, and the command lines that made them."""

import functools
import io
import lzma
import os
import sqlite3
import tarfile
from contextlib import closing, contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from unittest import mock

from helpers import words

FIXTURES = Path(__file__).resolve().parent / "fixtures.tar.xz"
SECOND_FIXTURES = FIXTURES.with_name("fixtures-3f1d500.tar.xz")
RECORDS = FIXTURES.with_name("records")
NEUTRAL_ROOT = "/released"
# Rounds and studies hash the encoder's location. A name in a local hub cache stays the same wherever the copy lies.
ENCODER = "released/tiny-dinov2"

SETTINGS = {
    "MODEL.DEVICE": "cpu",
    "MODEL.ANCHOR_GENERATOR.SIZES": [[20, 32]],
    "MODEL.ANCHOR_GENERATOR.ASPECT_RATIOS": [[1.0]],
    "MODEL.ROI_BOX_HEAD.FC_DIM": 16,
    "MODEL.ROI_BOX_HEAD.POOLER_RESOLUTION": 2,
    "MODEL.RPN.POST_NMS_TOPK_TEST": 8,
    "SOLVER.BASE_LR": 0.01,
    "SOLVER.WARMUP_ITERS": 2,
    "SOLVER.CHECKPOINT_PERIOD": 4,
    "BAOD.PRECISION": "float32",
    "BAOD.FEATURES.MODEL": ENCODER,
    "BAOD.FEATURES.LAYERS": (1, 2),
    "BAOD.FEATURES.PATCHES": 48,
    "BAOD.FEATURES.CHANNELS": 16,
    # So that even a barely trained teacher gives boxes.
    "BAOD.MINING.SCORE_THRESH": 0,
    "BAOD.STRATEGY.SCORE_THRESH": 0,
}
RUNS = {
    "opt_us": ("paper/opt_us.yaml", {"BAOD.BUDGETS": (20, 32, 44), "SOLVER.MAX_ITER": 20, "SEED": 3}),
    "baod": ("baod.yaml", {"BAOD.BUDGETS": (33, 42, 51), "SOLVER.MAX_ITER": 20}),
}
STUDY = {
    "BAOD.BUDGETS": (33, 45),
    "SOLVER.MAX_ITER": 8,
    "STUDY.METHODS": "rs,baod",
    "STUDY.SEEDS": "0,1",
    "STUDY.RATIOS": "high",
    "STUDY.JOBS": 1,
    "STUDY.BASELINE": "rs",
    "STUDY.SUBJECT": "baod",
    "STUDY.TARGETS": 1,
}


def baod(*arguments):
    """Run a command that must succeed, and return what it printed."""
    from baod_d2.cli import main

    with redirect_stdout(io.StringIO()) as printed, redirect_stderr(io.StringIO()) as errors:
        code = main(list(map(str, arguments)))
    assert code == 0, f"baod {arguments[0]} ended with {code}: {errors.getvalue()}"
    return printed.getvalue()


def _on_shapes(root, folder, settings):
    splits = {f"DATASETS.{split.upper()}": root / f"shapes/ImageSets/Main/{split}.txt" for split in ("train", "test")}
    return words(SETTINGS | splits | {"OUTPUT_DIR": root / folder} | settings)


def simulate_command(root, folder, config, settings, *flags):
    return ["simulate", "--config-file", config, *flags, *_on_shapes(root, folder, settings)]


def study_command(root, folder):
    return ["study", *_on_shapes(root, folder, STUDY)]


def _replace_in_database(path, old, new):
    """Through a dump, since the ledger's triggers forbid changing an event."""
    with closing(sqlite3.connect(path)) as database:
        pragmas = "".join(
            f"PRAGMA {name} = {database.execute(f'PRAGMA {name}').fetchone()[0]};"
            for name in ("user_version", "journal_mode")
        )
        dump = "\n".join(database.iterdump())
    path.unlink()
    with closing(sqlite3.connect(path)) as database:
        database.executescript(pragmas + dump.replace(old, new))


def relocate(folder, old_root, new_root):
    """Rewrite the absolute paths that the files in `folder` hold."""
    old, new = f"{old_root}/", f"{new_root}/"
    for path in sorted(folder.rglob("*")):
        if path.name == "ledger.sqlite":
            _replace_in_database(path, old, new)
        elif path.suffix in (".csv", ".json", ".txt", ".xml", ".yaml"):
            path.write_bytes(path.read_bytes().replace(old.encode(), new.encode()))


@functools.cache
def _decompressed(path):
    return lzma.decompress(path.read_bytes())


def write_archive(folder, destination):
    with tarfile.open(destination, "w:xz") as archive:
        for path in filter(Path.is_file, sorted(folder.rglob("*"))):
            content = path.read_bytes()
            # A bare header, without the owner of the file.
            header = tarfile.TarInfo(path.relative_to(folder).as_posix())
            header.size, header.mtime = len(content), int(path.stat().st_mtime)
            archive.addfile(header, io.BytesIO(content))


def extract(root, *names):
    """Put the named fixtures into `root` as they are stored, with paths that lead nowhere."""
    for path in filter(Path.exists, (FIXTURES, SECOND_FIXTURES)):
        with tarfile.open(fileobj=io.BytesIO(_decompressed(path))) as archive:
            wanted = [member for member in archive if member.name.split("/")[0] in names]
            archive.extractall(root, wanted, filter="data")


def unpack(root, *names):
    """Copy the data set and the named fixtures into `root`, as if they had been made there."""
    extract(root, "shapes", *names)
    for name in names:
        relocate(root / name, NEUTRAL_ROOT, root)


@contextmanager
def machine(cache):
    """One thread, no network, no Label Studio, and the encoder in `cache/hub`; also for a command's child processes."""
    import huggingface_hub.constants
    import torch

    hub = cache / "hub"
    variables = {"HF_HUB_CACHE": hub, "HF_HUB_OFFLINE": 1, "XDG_CACHE_HOME": cache, "OMP_NUM_THREADS": 1}
    threads = torch.get_num_threads()
    with (
        mock.patch.dict(os.environ, {name: str(value) for name, value in variables.items()}),
        # The hub's client reads its variables once, on import.
        mock.patch.multiple(huggingface_hub.constants, HF_HUB_CACHE=str(hub), HF_HUB_OFFLINE=True),
    ):
        os.environ.pop("LABEL_STUDIO_URL", None)
        torch.set_num_threads(1)
        try:
            yield
        finally:
            torch.set_num_threads(threads)
