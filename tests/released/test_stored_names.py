"""Rounds and final fits are known by digests, which must find what was stored before boxes or configs grew."""

import hashlib
import json

import pytest

from baod_d2 import load_config
from baod_d2.budget import Box, Knowledge
from baod_d2.budget.snapshot import Snapshot
from baod_d2.campaign.assessment import evaluation_fingerprints
from baod_d2.campaign.final_model import FinalRequest
from baod_d2.campaign.inputs import read_inputs
from baod_d2.campaign.rounds import round_to_train
from baod_d2.campaign.store import Store
from baod_d2.experiments.final_name import name_of_fit
from baod_d2.experiments.run_folder import settings_of
from baod_d2.settings import plain
from baod_d2.settings.scope import affecting_training
from released.comparison import recorded
from released.release import SECOND
from released.workspace import extract

# What the code of these commits computes for its training labels, and for its evaluation labels.
DIGESTS_OF_THE_LIVE_CAMPAIGN = {
    "3f1d500": (
        "cf89a99aff65f98381ecc4c9f1d7017f6dcc3979f6b7142bf35d34d4354d9084",
        "2ca13fde79b91f1f16b843e2d0f022ce1bb1dfbfc23744bc28c723d711d1e2ea",
    ),
    "a2d706e": (
        "132fe1c0c696efaf00ba7edda9890758a0a1d4d28e2e6ee6ce421043d9e94bb5",
        "6268535fb6df9a063cbbc54ebed762d5ad867c40b3765486a451f78ab7f64a73",
    ),
}
ADDED_WITH_THE_SCORE = {"BAOD.TRAIN.STARTER"} | {
    f"BAOD.FEATURES.{name}" for name in ("WINDOWS", "SECOND_LOOK", "BOX_PASSES", "KERNEL_PATCHES", "PRESENCE_IMAGES")
}


@pytest.mark.parametrize("release", DIGESTS_OF_THE_LIVE_CAMPAIGN)
def test_a_stored_round_is_neither_trained_nor_scored_again(tmp_path, release):
    trained_on, evaluated_on = DIGESTS_OF_THE_LIVE_CAMPAIGN[release]
    extract(tmp_path, "shapes", "live")
    # As if its round had seen the last answers too.
    path = tmp_path / "live/rounds/001/inputs.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"fingerprint": trained_on}))
    with Store.open(tmp_path / "live") as store:
        inputs = read_inputs(store)
    assert round_to_train(inputs, 1).number == 1 and evaluated_on in evaluation_fingerprints(inputs)


@pytest.mark.parametrize(("added", "score"), [(set(), []), (ADDED_WITH_THE_SCORE, [None])])
def test_a_stored_final_fit_is_found_until_a_newer_setting_is_changed(tmp_path, monkeypatch, added, score):
    cfg = load_config("frozen_dinov2.yaml", ["OUTPUT_DIR", str(tmp_path)])
    keys = added.union(recorded(f"{SECOND}/surface")["config_defaults"])
    settings = affecting_training(settings_of(cfg))
    settings = {key: value for key, value in settings.items() if key in keys or not key.startswith("BAOD.")}

    def digest(*values):
        return hashlib.sha256("".join(json.dumps(one, sort_keys=True) for one in values).encode()).hexdigest()

    row = ["key", [["a", 1, 2, 3, 4, False, False, False, *score]], [], [], [], *[digest(["a"])] * 3, digest([])]
    stored = tmp_path / "final" / digest(row, ["a"], settings, [dict(cfg.BAOD.FINAL), None, None])[:12]
    stored.mkdir(parents=True)

    defaults = plain.baod_defaults()
    for node in (defaults, cfg.BAOD):
        node.TRAIN.OF_A_LATER_RELEASE = node.FINAL.OF_A_LATER_RELEASE = 0
    monkeypatch.setattr(plain, "baod_defaults", defaults.clone)
    fit = cfg, Snapshot(["a"], [], {"key": Knowledge([Box("a", 1, 2, 3, 4)], boxed={"a"})}), FinalRequest(None, None)
    assert tmp_path / name_of_fit(*fit) == stored
    cfg.BAOD.TRAIN.OF_A_LATER_RELEASE = 1
    assert tmp_path / name_of_fit(*fit) != stored
