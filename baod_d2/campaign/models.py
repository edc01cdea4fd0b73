"""The models that a campaign has published: which they are, which labels they have seen, and how good they are."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from ..files import read_json, require_version, write_json
from ..modeling.weights_header import read_header
from ..report.quality import DETECTOR, LEAST_IMAGES, QUICK_LEARNER, in_words
from ..report.results import FINAL_MODEL_FILE, RESULT_FILE
from .quality import Answers, quality_of
from .rounds import LATEST_MODEL_FILE, last_finished_round
from .schedule import TrainedState
from .state import State
from .store import Store

FORMAT_VERSION = 1
ROUND, FINAL = "round", "final"
_RECORD_FILE = "trained.json"
_NOT_SCORED = "The detector's precision and recall are not known"


@dataclass(frozen=True)
class Model:
    """A model file in a campaign's folder.

    Attributes:
        kind: `ROUND` or `FINAL`.
        trained: what it has learnt from, or `None` if the release that trained it did not record that.
        fit_folder: that of a final fit, with its scores.
    """

    kind: str
    name: str
    path: Path
    classes: list[str]
    thresholds: dict[str, float]
    trained: TrainedState | None
    fit_folder: Path | None = None

    def has_seen(self, wanted: TrainedState) -> bool:
        """Return whether it was trained with these classes and settings, and on these answers or later ones."""
        own = self.trained
        return own is not None and own.detector == wanted.detector and own.last_answer >= wanted.last_answer

    def unseen_labels(self, state: State) -> int | None:
        """Return how many images have been labelled or changed since it was trained."""
        if self.trained is None:
            return None
        last = self.trained.last_answer
        newer = itertools.takewhile(lambda label: label[1] > last, reversed(state.labels.versions.items()))
        return sum(key not in state.evaluation for key, _ in newer)


@functools.lru_cache(maxsize=4)
def _header(path: Path, written: int) -> dict[str, Any]:
    return read_header(path, path)


def _record(fit_folder: Path) -> dict[str, Any]:
    if not (fit_folder / _RECORD_FILE).exists():
        return {}
    record: dict[str, Any] = read_json(fit_folder / _RECORD_FILE)
    require_version(fit_folder / _RECORD_FILE, record["version"], FORMAT_VERSION)
    return record


def _model_at(path: Path) -> Model | None:
    try:
        header = _header(path, path.stat().st_mtime_ns)
    except FileNotFoundError:
        return None
    folder, described = path.parent, (path, header.get("classes", []), header.get("thresholds", {}))
    if "final" in header:
        record = _record(folder / header["final"])
        trained = TrainedState(**record["trained"]) if record else None
        return Model(FINAL, "The final fit", *described, trained, folder / header["final"])
    trained = TrainedState.read(folder)
    return Model(ROUND, f"Model {last_finished_round(folder) or 1}", *described, trained if trained.detector else None)


def published_models(folder: Path) -> list[Model]:
    """Return the last round's model and the final fit, as far as they are published, the one to prefer first.

    That is the one with the newer labels, or the final fit if both have the same.
    """
    models = [model for name in (LATEST_MODEL_FILE, FINAL_MODEL_FILE) if (model := _model_at(folder / name))]
    if len(models) == 2 and models[0].trained and models[1].has_seen(models[0].trained):
        models.reverse()
    return models


def final_fit_was_replaced(folder: Path) -> bool:
    """Return whether a round's model is published in the place of a final fit."""
    published = _model_at(folder / FINAL_MODEL_FILE)
    return bool(published and published.kind == ROUND and any(folder.glob(f"final/*/{RESULT_FILE}")))


def expected_quality(store: Store, thresholds: Mapping[str, float]) -> dict[str, Any]:
    """Return the quality of the rounds' detector at these thresholds or, until that is known, the quick learner's."""
    answers, number = Answers.of(store), last_finished_round(store.folder)
    figures = quality_of(answers, number, thresholds)
    return quality_of(answers, number) if figures["quality"]["withheld"] else figures


def _images_counted(quality: Mapping[str, Any]) -> str:
    chosen = f" ({quality['chosen_images']} of them chosen, and perhaps harder)" if quality["chosen_images"] else ""
    return f"{quality['images']} images{chosen}"


def expectation(figures: Mapping[str, Any]) -> str:
    """Return the figures of `expected_quality` in words."""
    quality = figures["quality"]
    if quality["withheld"]:
        return f"{_NOT_SCORED}: {quality['withheld']}."
    if quality["model"] == QUICK_LEARNER:
        # It can be far from the detector, above all on the first few images.
        return (
            f"{_NOT_SCORED} until {LEAST_IMAGES} images with objects have been boxed after the first training. "
            "The figures so far are those of another model, the quick learner, which made the suggestions. "
            + in_words(figures, f"On {_images_counted(quality)}, that one")
        )
    return in_words(figures, f"Expected recall and precision, from {_images_counted(quality)}: the model")


def record_final_fit(folder: Path, trained: TrainedState) -> None:
    """Keep with the published final fit what it has learnt from, and how good the models before it were."""
    model = _model_at(folder / FINAL_MODEL_FILE)
    assert model
    assert model.fit_folder
    with Store.open(folder) as store:
        expected = expected_quality(store, model.thresholds)
    record = {"version": FORMAT_VERSION, "trained": asdict(trained), "expected": expected}
    write_json(model.fit_folder / _RECORD_FILE, record)


def quality_in_words(store: Store, model: Model) -> str:
    """Return how good a model is, as far as that is known."""
    if model.fit_folder is None:
        return expectation(expected_quality(store, model.thresholds))
    result, expected = model.fit_folder / RESULT_FILE, _record(model.fit_folder).get("expected")
    sentences = []
    if result.exists() and (mean_ap := read_json(result)["map"]) is not None:
        sentences.append(f"On the evaluation images its mAP is {mean_ap:.1f}.")
    if expected and expected["quality"]["model"] == DETECTOR:
        subject = f"On {_images_counted(expected['quality'])}, the model before it"
        sentences += ["It cannot be scored on the images that it has learnt from.", in_words(expected, subject)]
    return " ".join(sentences) or f"{_NOT_SCORED}: it has learnt from all images that could score it."
