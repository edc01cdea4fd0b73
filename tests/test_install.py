import os
import shutil
import subprocess

import pytest

from helpers import ROOT, run_python, words


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs a checkout")
def test_installed_from_a_wheel_it_simulates_outside_the_checkout(small_settings, tmp_path):
    listed = subprocess.run(
        ["git", "ls-files", "-co", "--exclude-standard"], cwd=ROOT, capture_output=True, text=True, check=True
    )
    for name in filter(lambda name: (ROOT / name).is_file(), listed.stdout.splitlines()):
        (tmp_path / "source" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, tmp_path / "source" / name)
    offline = ("--quiet", "--no-index", "--no-deps", "--no-build-isolation")
    result = run_python("-m", "pip", "install", *offline, "--target", tmp_path / "site", tmp_path / "source")
    assert result.returncode == 0, result.stderr
    shutil.rmtree(tmp_path / "source")
    assert (tmp_path / "site/baod_d2/configs/paper/rs.yaml").is_file()
    page = [path.relative_to(ROOT) for path in (ROOT / "baod_d2/server/page").rglob("*.*")]
    assert page and all((tmp_path / "site" / path).is_file() for path in page)

    settings = small_settings | {"BAOD.BUDGETS": 20}
    environment = {**os.environ, "PYTHONPATH": str(tmp_path / "site")}
    command = (tmp_path / "site/bin/baod", "simulate", "--config-file", "paper/rs.yaml", *words(settings))
    result = run_python(*command, cwd=tmp_path, env=environment)
    assert result.returncode == 0 and (tmp_path / "output/rs/report.html").is_file(), result.stderr
    assert "Traceback" not in result.stderr and len(result.stderr.splitlines()) < 8
