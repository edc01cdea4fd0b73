"""Build a conda environment with nothing but Python to start from.

make_env.py FOLDER            BAOD's environment, with the build of Detectron2 that suits this machine
make_env.py FOLDER SPEC ...   one with just these packages
"""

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
_MACHINES = {"Linux": ("x86_64", "aarch64"), "Darwin": ("x86_64", "arm64")}
_FROM_SOURCE = "install PyTorch, build Detectron2 from its source, and run `pip install .` here"


def has_gpu() -> bool:
    smi = shutil.which("nvidia-smi")
    return smi is not None and subprocess.run([smi, "-L"], capture_output=True, check=False).returncode == 0


def package_specs(system: str, machine: str, gpu: bool) -> list[str]:
    """conda-forge builds Detectron2 for Linux and macOS, and with CUDA only for Linux on x86-64."""
    if system == "Windows":
        sys.exit(f"{CHANNEL} has no Detectron2 for Windows. Run `wsl --install`, and `make env` in that Linux.")
    if machine not in _MACHINES.get(system, ()):
        sys.exit(f"{CHANNEL} has no Detectron2 for {system} on {machine}. Instead, {_FROM_SOURCE}.")
    cuda = gpu and (system, machine) == ("Linux", "x86_64")
    if gpu and not cuda:
        print(f"{CHANNEL} has only a CPU build of Detectron2 for {machine}. To use the GPU, {_FROM_SOURCE}.")
    # A bare Python has no YAML parser; the file keeps to one flat list for that reason.
    lines = ENVIRONMENT.read_text().partition("dependencies:")[2].splitlines()
    specs = [line.strip()[2:] for line in lines if line.strip().startswith("- ")]
    if not cuda and machine == "x86_64":
        # Left alone, the solver may take the OpenBLAS build, which has no batched matrix product.
        specs.append("pytorch * cpu_mkl*")
    return [*specs, f"detectron2 >=0.6 {'cuda' if cuda else 'cpu'}*"]


async def install_with_rattler(prefix: str, specs: list[str]) -> None:
    from rattler import VirtualPackage, install, solve

    records = await solve([CHANNEL], specs, virtual_packages=VirtualPackage.detect())
    await install(records, target_prefix=prefix, show_progress=False)


def main(prefix: str, specs: list[str]) -> None:
    what = ", ".join(specs) or "Detectron2 and its dependencies (3 GB or more)"
    specs = specs or package_specs(platform.system(), platform.machine(), has_gpu())
    print(f"Installing {what} from {CHANNEL} into {prefix}", flush=True)
    tool = shutil.which("micromamba") or shutil.which("mamba") or shutil.which("conda")
    if tool:
        verb = "install" if Path(prefix, "conda-meta").is_dir() else "create"
        options = ["--yes", "--quiet", "--prefix", prefix, "--override-channels", "--channel", CHANNEL]
        subprocess.run([tool, verb, *options, *specs], check=True)
        return
    with tempfile.TemporaryDirectory() as bootstrap:
        venv.create(bootstrap, with_pip=True)
        python = str(Path(bootstrap, "bin", "python"))
        subprocess.run([python, "-m", "pip", "install", "--quiet", "py-rattler"], check=True)
        subprocess.run([python, __file__, "--rattler", prefix, *specs], check=True)


if __name__ == "__main__":
    # The system's Python runs this file, and may be older than BAOD's.
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    elif sys.argv[1] == "--rattler":
        asyncio.run(install_with_rattler(sys.argv[2], sys.argv[3:]))
    else:
        main(str(Path(sys.argv[1]).resolve()), sys.argv[2:])
