"""Pack what the GPU checks need for an offline machine that has Python 3.12, torch and the usual scientific packages.

Those are torchvision, SciPy, scikit-learn and OpenCV. Run it in BAOD's environment, on that machine's kind of
processor. It writes bundle/packages.tar.xz. The test on real images also needs bundle/shared, which holds BCCD's, and
bundle/models, which holds the small encoder in 85 MiB; without either it skips.
"""

from __future__ import annotations

import importlib.util
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

BUNDLE = Path(__file__).resolve().parent.parent / "bundle" / "packages.tar.xz"
# These are copied from this environment: Detectron2 has no wheel, and its helpers must match it.
COPIED = ("detectron2", "fvcore", "iopath")
WHEELS = (
    "cloudpickle defusedxml highspy hypothesis matplotlib omegaconf portalocker pulp<4 pycocotools pytest rich "
    "setuptools tabulate termcolor transformers<6 yacs"
)
# torch and torchvision bring these, in the versions that they were built for.
ALREADY_THERE = ("numpy", "pil", "pillow", "bin")
# Faster R-CNN uses torchvision's operators, but importing detectron2.layers imports the compiled ones.
STAND_IN = 'def __getattr__(name):\n    raise AttributeError(f"detectron2._C.{name} is not in this bundle")\n'


def pack_real_images_and_weights() -> None:
    from huggingface_hub import snapshot_download

    shared = Path(os.environ.get("BAOD_SHARED", BUNDLE.parent.parent.parent / "shared"))
    if (shared / "data/BCCD").is_dir():
        shutil.copytree(shared / "data/BCCD", BUNDLE.parent / "shared/data/BCCD", dirs_exist_ok=True)
    wanted = ["config.json", "model.safetensors"]
    snapshot_download("facebook/dinov2-small", cache_dir=BUNDLE.parent / "models", allow_patterns=wanted)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        site = Path(scratch)
        install = ["install", "--quiet", "--no-compile", "--no-warn-conflicts", "--target", scratch]
        subprocess.run([sys.executable, "-m", "pip", *install, *WHEELS.split()], check=True)
        for name in COPIED:
            spec = importlib.util.find_spec(name)
            assert spec and spec.origin, f"{name} is not installed here"
            shutil.copytree(Path(spec.origin).parent, site / name, ignore=shutil.ignore_patterns("*.so", "__pycache__"))
        (site / "detectron2" / "_C.py").write_text(STAND_IN)
        for bundled_solver in site.glob("pulp/solverdir/cbc"):
            shutil.rmtree(bundled_solver)
        BUNDLE.parent.mkdir(exist_ok=True)
        with tarfile.open(BUNDLE, "w:xz", preset=1) as archive:
            for path in sorted(site.iterdir()):
                if path.name.lower().replace("-", ".").partition(".")[0] not in ALREADY_THERE:
                    archive.add(path, path.name)
    pack_real_images_and_weights()
    print(f"{BUNDLE}: {BUNDLE.stat().st_size / 2**20:.0f} MiB")


if __name__ == "__main__":
    main()
