import runpy
from pathlib import Path

import pytest

package_specs = runpy.run_path(str(Path(__file__).parents[2] / "tools/make_env.py"))["package_specs"]


@pytest.mark.parametrize(
    ("system", "machine", "gpu", "build", "mkl"),
    [
        ("Linux", "x86_64", True, "cuda*", False),
        ("Linux", "x86_64", False, "cpu*", True),
        ("Linux", "aarch64", True, "cpu*", False),
        ("Darwin", "arm64", False, "cpu*", False),
    ],
)
def test_each_machine_gets_a_build_that_exists(capsys, system, machine, gpu, build, mkl):
    specs = package_specs(system, machine, gpu)
    assert specs[-1] == f"detectron2 >=0.6 {build}" and ("pytorch * cpu_mkl*" in specs) == mkl
    assert ("To use the GPU" in capsys.readouterr().out) == (gpu and build == "cpu*")


@pytest.mark.parametrize(("system", "machine", "advice"), [("Windows", "AMD64", "wsl"), ("Linux", "armv7l", "source")])
def test_a_machine_without_a_build_is_told_what_to_do(system, machine, advice):
    with pytest.raises(SystemExit, match=advice):
        package_specs(system, machine, False)
