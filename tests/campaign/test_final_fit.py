import json
import re
import shutil

import numpy as np
import onnxruntime
import PIL.Image
import pytest
import torch
from safetensors.torch import load_file

from baod_d2 import Campaign, Detector, InputError
from baod_d2.cli import main
from baod_d2.engine import final_plan
from baod_d2.engine.trainer import HybridTrainer
from baod_d2.jobs import run_here
from helpers import same_weights, words

SHORT = {"SOLVER.MAX_ITER": 4, "BAOD.FINAL.LENGTH": 2}


@pytest.fixture
def boxed(player, shapes):
    """Eight boxed images, among forty that are not."""
    player.init(shapes / "JPEGImages", "--labels", shapes / "ImageSets/Main/test.txt", *words(SHORT))
    return player


def results(folder):
    return [json.loads(path.read_text()) for path in folder.glob("final/*/result.json")]


def test_it_states_its_time_and_later_rounds_leave_it_in_place(boxed):
    printed = boxed.run("train", "--final")
    assert re.search(r"takes about \d+ .*8 steps", printed)
    [result] = results(boxed.folder)
    assert result["iterations"] == 8
    published = boxed.folder / "model_final.pth"
    final = published.read_bytes()
    assert "takes about" not in boxed.run("train", "--final")

    boxed.next("3m")
    printed = boxed.run("train")
    assert "is still the final fit" in printed and "model_latest.pth" in printed
    assert published.read_bytes() == final
    assert same_weights(boxed.folder / "model_latest.pth", boxed.folder / "rounds/001/model.pth")

    boxed.run("set", "--remove-class", "circle")
    assert "replaces the final fit" in boxed.run("train")
    assert Detector.load(boxed.folder).classes == ["square", "triangle"]
    assert [path.read_bytes() for path in boxed.folder.glob("final/*/model_final.pth")] == [final]


def test_an_interrupted_fit_publishes_nothing_and_resumes_exactly(boxed, tmp_path, monkeypatch):
    boxed.run("set", "BAOD.FINAL.TUNED", 0.5, "SOLVER.CHECKPOINT_PERIOD", 1)
    unbroken = Campaign(shutil.copytree(boxed.folder, tmp_path / "unbroken"), run_here).train(final=True)
    campaign, step, taken = Campaign(boxed.folder, run_here), HybridTrainer.before_step, []

    def interrupting(trainer):
        taken.append((trainer.folder.name, trainer.iter))
        if len(taken) == 4 + 7:
            raise KeyboardInterrupt
        step(trainer)

    monkeypatch.setattr(HybridTrainer, "before_step", interrupting)
    with pytest.raises(KeyboardInterrupt):
        campaign.train(final=True)
    assert not (boxed.folder / "model_final.pth").exists()
    assert same_weights(campaign.train(final=True).path, unbroken.path)
    assert taken[11:] == [("tuning", 5), ("tuning", 6), ("tuning", 7)]


def test_minutes_shorten_the_plan_then_give_up_the_larger_encoder(boxed, small_encoder, tmp_path, monkeypatch):
    larger = str(tmp_path / "larger")
    monkeypatch.setattr("baod_d2.settings.encoders.SMALL", str(small_encoder))
    monkeypatch.setattr(final_plan, "BASE", larger)
    assert "or stay with `--encoder small`" in boxed.run("train", "--final", expect=1)
    shutil.copytree(small_encoder, larger)

    def time_of(plan, *_):
        """A step takes an hour, and the larger encoder's features ten."""
        return final_plan.Times(36_000 * (plan.encoder == larger), 3600 * plan.iterations, 0, 0, 0)

    monkeypatch.setattr(final_plan, "time_of", time_of)
    refusal = boxed.run("train", "--final", "--minutes", 200, expect=1)
    assert re.findall(r"needs (\d+) minutes or more; (\d+) for all", refusal) == [("289", "577")]
    assert not (boxed.folder / "final").exists()
    for hours in (5, 16):
        boxed.run("train", "--final", "--minutes", 60 * hours)
    plans = {result["encoder"]: result["iterations"] for result in results(boxed.folder)}
    assert plans == {str(small_encoder): 5, larger: 6}


def test_a_limit_that_is_over_at_once_is_refused_without_timing(boxed, monkeypatch):
    monkeypatch.setattr(final_plan, "time_of", lambda *_: pytest.fail("timed"))
    assert "too little time" in boxed.run("train", "--final", "--minutes", 0.02, expect=1)


@pytest.mark.parametrize("options", [{"minutes": 5}, {"encoder": "base"}, {"final": True, "minutes": float("nan")}])
def test_options_that_make_no_sense_are_refused(options, tmp_path):
    with pytest.raises(InputError, match=r"--minutes|--encoder"):
        Campaign(tmp_path).start_training(**options)


def test_a_simulations_tuned_encoder_is_scored_and_exported(small_settings, small_encoder, shapes, tmp_path, capsys):
    tuning = {"BAOD.FINAL.TUNED": 0.5, "BAOD.TRAIN.ENCODER_LR": 0.02, "BAOD.FEATURES.TILES": 3}
    tuning |= {"BAOD.FEATURES.PRESENCE_RECALL": 0}
    settings = words(small_settings | SHORT | tuning | {"BAOD.BUDGETS": 60, "OUTPUT_DIR": tmp_path / "run"})
    assert main(["simulate", "--final", *settings]) == main(["simulate", "--resume", *settings]) == 0
    [result] = results(tmp_path / "run")
    capsys.readouterr()
    assert main(["simulate", "--eval-only", *settings]) == 0
    assert json.loads(capsys.readouterr().out)["classes"] == result["classes"]

    detector = Detector.load(shutil.copy(tmp_path / "run/model_final.pth", tmp_path / "moved.pth"))
    pretrained = load_file(small_encoder / "model.safetensors")
    used = detector._network.model.backbone.features.encoder.network
    assert not torch.equal(used.layernorm.weight, pretrained["layernorm.weight"])
    frozen, tuned = (torch.load(path)["model"] for path in sorted(tmp_path.glob("run/final/*/*/model.pth")))
    assert not torch.equal(frozen["backbone.presence.weight"], tuned["backbone.presence.weight"])
    assert torch.equal(used.embeddings.cls_token, pretrained["embeddings.cls_token"])

    image = np.array(PIL.Image.open(shapes / "JPEGImages/test_0000.jpg"))
    for kind in ("onnx", "detector"):
        assert main(["export", str(tmp_path / "run"), "--to", kind, "--out", str(tmp_path / kind)]) == 0
    for outputs in (
        onnxruntime.InferenceSession(tmp_path / "onnx/model.onnx").run(None, {"image": image}),
        torch.jit.load(tmp_path / "detector/model.ts")(torch.from_numpy(image)),
    ):
        assert np.asarray(outputs[1][:3]) == pytest.approx(detector.predict(image).scores[:3], rel=0.02)
