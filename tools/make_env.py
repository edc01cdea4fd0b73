"""Build BAOD's conda environment in the given folder, with nothing but Python to start from."""

from __future__ import annotations

import asyncio
import platform
import shutil
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ENVIRONMENT = Path(__file__).resolve().parent.parent / "environment.yml"
CHANNEL = "conda-forge"


def package_specs() -> list[str]:
    # A bare Python has no YAML parser; the file keeps to one flat list for that reason.
    lines = ENVIRONMENT.read_text().partition("dependencies:")[2].splitlines()
    specs = [line.strip()[2:] for line in lines if line.strip().startswith("- ")]
    smi = shutil.which("nvidia-smi")
    has_gpu = smi is not None and subprocess.run([smi, "-L"], capture_output=True, check=False).returncode == 0
    if not has_gpu and platform.machine() == "x86_64":
        # Left alone, the solver may take the OpenBLAS build, which has no batched matrix product.
        specs.append("pytorch * cpu_mkl*")
    return [*specs, f"detectron2 >=0.6 {'cuda' if has_gpu else 'cpu'}*"]


async def install_with_rattler(prefix: str) -> None:
    from rattler import VirtualPackage, install, solve

    records = await solve([CHANNEL], package_specs(), virtual_packages=VirtualPackage.detect())
    await install(records, target_prefix=prefix, show_progress=False)


def main(prefix: str) -> None:
    print(f"Installing Detectron2 and its dependencies from {CHANNEL} into {prefix} (3 GB or more)", flush=True)
    tool = shutil.which("micromamba") or shutil.which("mamba") or shutil.which("conda")
    if tool:
        verb = "install" if Path(prefix, "conda-meta").is_dir() else "create"
        options = ["--yes", "--quiet", "--prefix", prefix, "--override-channels", "--channel", CHANNEL]
        subprocess.run([tool, verb, *options, *package_specs()], check=True)
        return
    with tempfile.TemporaryDirectory() as bootstrap:
        venv.create(bootstrap, with_pip=True)
        python = str(Path(bootstrap, "bin", "python"))
        subprocess.run([python, "-m", "pip", "install", "--quiet", "py-rattler"], check=True)
        subprocess.run([python, __file__, prefix, "--rattler"], check=True)


if __name__ == "__main__":
    if "--rattler" in sys.argv:
        asyncio.run(install_with_rattler(sys.argv[1]))
    else:
        main(str(Path(sys.argv[1]).resolve()))
