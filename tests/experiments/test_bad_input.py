import socket

import pytest

from baod_d2.cli import main
from helpers import child_environment, run_python, voc_object, words, write_image, write_xml


@pytest.fixture
def refusal(small_settings, tmp_path, capsys):
    def run(more):
        assert main(["simulate", *words({**small_settings, "OUTPUT_DIR": tmp_path / "run", **more})]) == 1
        assert not (tmp_path / "run").exists()
        [message] = capsys.readouterr().err.splitlines()
        return message

    return run


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("BAOD.BUDGETS", (20, 10), "must rise"),
        ("BAOD.BUDGETS", (50, 101), "at most 100"),
        ("BAOD.BUDGETS", 1, "does not pay for boxing one image"),
        ("BAOD.BUDGETS", "ten", "takes a number"),
        ("BAOD.COST.TAG", 40, "less than a box"),
        ("BAOD.BUDGET", 10, "Did you mean BAOD.BUDGETS?"),
        ("BAOD.STRATEGY.NAME", "Best", "Choose from"),
        ("BAOD.STRATEGY.TAG_SHARE", 2, "from 0 to 1"),
        ("BAOD.FEATURES.LAYERS", (1, 3), "from 1 to 2"),
        ("MODEL.ROI_HEADS.NAME", "StandardROIHeads", "PRESENCE needs"),
        ("MODEL.BACKBONE.NAME", "build_resnet_backbone", "PRESENCE needs"),
        ("SOLVER.MAX_ITER", 1.5, "a whole number"),
        ("MODEL.WEIGHTS", "absent.pth", "absent.pth"),
        ("MODEL.DEVICE", "cuda:99", "does not find"),
        ("MODEL.DEVICE", "mps", "runs only on cpu and cuda"),
        ("DATASETS.TRAIN", "absent", "does not exist"),
        ("DATASETS.TEST", (), "DATASETS.TEST is empty"),
        ("DATASETS.TRAIN", "voc_2007_trainval", "does not exist"),
        ("DATASETS.TRAIN", "coco_2017_train", "cannot be read"),
    ],
)
def test_a_bad_setting(refusal, key, value, cause):
    assert cause in refusal({key: value})


def test_bad_data(refusal, tmp_path):
    folder = tmp_path / "data"
    folder.mkdir()
    assert "no images were found" in refusal({"DATASETS.TRAIN": folder})
    write_image(folder / "a.jpg")
    assert "no boxes" in refusal({"DATASETS.TRAIN": folder})
    write_xml(folder / "a.xml", voc_object("dog"))
    assert "shares no class" in refusal({"DATASETS.TEST": folder})
    assert "separate test set" in refusal({"DATASETS.TRAIN": folder, "DATASETS.TEST": folder})
    (folder / "a.jpg").write_text("torn")
    assert "a.jpg: is not a readable image" in refusal({"DATASETS.TRAIN": folder})


def test_no_network_for_the_weights(small_settings, tmp_path):
    settings = small_settings | {"OUTPUT_DIR": tmp_path / "run", "BAOD.FEATURES.MODEL": "facebook/dinov2-small"}
    # A port that is ours and that nobody listens on refuses every connection.
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}", "HF_HUB_CACHE": str(tmp_path / "hub")}
        # The hub's client would pause for 23 seconds between its attempts.
        script = "import runpy, time; time.sleep = lambda seconds: None; runpy.run_module('baod_d2', None, '__main__')"
        result = run_python("-c", script, "simulate", *words(settings), env=child_environment(**hub, NO_PROXY="*"))
    assert result.stderr.count("\n") == 1, result.stderr
    message = result.stderr
    assert result.returncode == 1 and "could not be downloaded" in message and "BAOD.FEATURES.MODEL" in message
