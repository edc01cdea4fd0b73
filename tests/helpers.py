"""What the tests share: real data, small inputs, and the command line."""

import csv
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import PIL.Image
import pytest

ROOT = Path(__file__).resolve().parent.parent
SHARED = Path(os.environ.get("BAOD_SHARED", ROOT.parent / "shared"))


def shared(relative):
    if not (SHARED / relative).exists():
        pytest.skip(f"needs {relative} in ../shared or $BAOD_SHARED")
    return SHARED / relative


def write_image(path, size=(64, 48), mode="RGB", **options):
    """Noise that depends on the path, so that no two files are the same image."""
    path.parent.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(list(os.fsencode(path)))
    PIL.Image.fromarray(rng.integers(0, 256, (size[1], size[0], 3), dtype=np.uint8)).convert(mode).save(path, **options)
    return path


def voc_object(name, corners=(11, 6, 30, 40), more=""):
    box = "".join(
        f"<{tag}>{value}</{tag}>" for tag, value in zip(("xmin", "ymin", "xmax", "ymax"), corners, strict=True)
    )
    return f"<object><name>{name}</name>{more}<bndbox>{box}</bndbox></object>"


def write_xml(path, *parts):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"<annotation>{''.join(parts)}</annotation>", encoding="utf-8")
    return path


def read_csv(path):
    with open(path, encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))


def detections(*rows):
    """From (x0, y0, x1, y1, score, class) or the same with an entropy."""
    from baod_d2.data.predictions import Detections

    return Detections(np.array([(*row, 0.5)[:7] for row in rows], dtype=np.float32).reshape(-1, 7))


def words(settings):
    return [str(word) for pair in settings.items() for word in pair]


def child_environment(**more):
    return {
        **os.environ,
        "PYTHONPATH": os.pathsep.join([str(ROOT), os.environ.get("PYTHONPATH", "")]).rstrip(os.pathsep),
        "GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0",
        **more,
    }


def run_python(*arguments, **options):
    options.setdefault("env", child_environment())
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=500, check=False, **options)


def same_weights(first, second):
    import torch

    first, second = (torch.load(path)["model"] for path in (first, second))
    return first.keys() == second.keys() and all(torch.equal(first[name], second[name]) for name in first)


def unlabelled_pool(count, known=None, perceptual_hash=None):
    """A snapshot of images without files, whose keys are their numbers. No two are alike, unless a hash is given."""
    from baod_d2.budget.snapshot import Snapshot
    from baod_d2.formats.records import Image

    hashes = np.random.default_rng(0).integers(2**63, size=count).tolist()
    images = [Image(str(number), "", 9, 9, perceptual_hash or hashes[number]) for number in range(count)]
    return Snapshot(["cat", "dog"], images, known or {})
