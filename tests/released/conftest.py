import json
import os
import shutil

import pytest

from baod_d2 import load_config
from helpers import ROOT, child_environment, run_python
from released.comparison import assert_kept, differences, recorded
from released.release import archive, release_of
from released.workspace import extract, machine


@pytest.fixture(scope="module", autouse=True)
def own_caches(tmp_path_factory):
    cache = tmp_path_factory.mktemp("cache")
    extract(cache, "hub")
    with machine(cache):
        yield


@pytest.fixture(scope="session")
def assert_trained_as_released(tmp_path_factory):
    """Compares an outcome that depends on floating point with the release's.

    Another CPU rounds differently, which can flip the choice of a barely trained model. So where an outcome differs
    from the record, the released code is run on this machine, and that decides.
    """
    releases = tmp_path_factory.mktemp("releases")

    def on_this_machine(name):
        commit = release_of(name)
        folder = releases / commit
        if not (folder / f"{name}.json").exists():
            if (code := archive(commit)) is None:
                pytest.skip(f"differs from the record, as it may on another CPU; telling needs the commit {commit}")
            code.extractall(folder)
            environment = child_environment(PYTHONPATH=os.pathsep.join(map(str, (folder, ROOT / "tests"))))
            done = run_python("-m", "released.record", folder, name, env=environment, cwd=folder)
            assert done.returncode == 0, done.stderr
        return json.loads((folder / f"{name}.json").read_text())

    def compare(name, today):
        if differences(recorded(name), today, trained=True):
            assert_kept(on_this_machine(name), today, trained=True)

    return compare


@pytest.fixture
def changed_default_config(tmp_path_factory, monkeypatch):
    """As in a later release, whose baod.yaml changes settings, drops some, and sets one that it left alone before."""
    shipped = shutil.copytree(ROOT / "configs", tmp_path_factory.mktemp("later") / "configs")
    (shipped / "baod.yaml").write_text(
        "_BASE_: frozen_dinov2.yaml\n"
        "BAOD:\n"
        "  STRATEGY: {NAME: UncertaintySampling, TAG_SHARE: 0.5}\n"
        "  TRAIN: {BURN_IN: 0.1}\n"
        "  LOSS: {WEAK_WEIGHT: 0.25}\n"
    )
    monkeypatch.setattr("baod_d2.settings.files.SHIPPED", shipped)
    if load_config("baod.yaml").BAOD.LOSS.WEAK_WEIGHT != 0.25:
        pytest.fail("the changed baod.yaml is not the one that is read")
