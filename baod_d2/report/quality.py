"""How good a campaign's model is, as figures and in plain words. `docs/status.md` describes the fields."""

from __future__ import annotations

import collections
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..data.mistakes import Mistakes
from .precision_recall import Estimate, ScoredImage, growth_of_labels, more_time_pays, precision_and_recall

DETECTOR, QUICK_LEARNER = "detector", "quick learner"
LEAST_IMAGES = 3
_LEAST_OBJECTS_OF_A_CLASS, _LEAST_CONFUSIONS = 5, 2
_GROWTH_WORTH_SAYING = 1.5
_TOO_FEW = f"it takes {LEAST_IMAGES} images with objects, boxed after a model has looked at them"
_KINDS = {
    "missed": "objects that it misses",
    "badly_placed": "boxes that fit badly",
    "wrong_class": "objects under a wrong name",
    "spurious": "boxes where there is nothing",
}
_MORE_TIME = {
    True: "More time still pays: the newer models make clearly fewer mistakes than the earlier ones.",
    False: "More time will probably bring little: twice as many labels would hardly change these figures.",
    None: "It is too early to tell whether more time pays.",
}


def images_with_objects(images: Sequence[ScoredImage], classes: int | slice = slice(None)) -> int:
    return sum(bool((one.comparison.hits + one.comparison.unfound)[classes].any()) for one in images)


def _fields(precision: Estimate | None, recall: Estimate | None) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for name, estimate in (("precision", precision), ("recall", recall)):
        fields[name] = estimate and estimate.value
        fields[f"{name}_interval"] = estimate and [estimate.low, estimate.high]
    return fields


def _classes(images: Sequence[ScoredImage], classes: Sequence[str], labels_now: float) -> dict[str, dict[str, Any]]:
    objects = np.sum([one.comparison.hits + one.comparison.unfound for one in images], axis=0).tolist()
    figures = {}
    for number, (name, count) in enumerate(zip(classes, objects, strict=True)):
        has_enough = count >= _LEAST_OBJECTS_OF_A_CLASS and images_with_objects(images, number) >= LEAST_IMAGES
        estimates = precision_and_recall(images, labels_now, number) if has_enough else (None, None)
        figures[name] = {"objects": count, **_fields(*estimates)}
    return figures


def _worst_class(classes: Mapping[str, Mapping[str, Any]]) -> str | None:
    """Return the class with the lowest F1 among those that have figures, unless all are alike."""
    f1 = {
        name: one["recall"] and 2 / (1 / one["precision"] + 1 / one["recall"])
        for name, one in classes.items()
        if one["recall"] is not None
    }
    return min(f1, key=f1.__getitem__) if len(set(f1.values())) > 1 else None


def _confusion(images: Sequence[ScoredImage], classes: Sequence[str]) -> dict[str, Any] | None:
    pairs = collections.Counter(pair for one in images for pair in one.comparison.confusions)
    for (true, taken_for), times in pairs.most_common(1):
        if times >= _LEAST_CONFUSIONS:
            return {"name": classes[true], "taken_for": classes[taken_for], "times": times}
    return None


def in_words(figures: Mapping[str, Any], subject: str) -> str:
    """Return `precision`, `recall` and their intervals as a sentence about `subject`."""

    def share(name: str) -> str:
        # Halves go up, as in the figures that the page shows beside this sentence.
        value, low, high = (int(one + 0.5) for one in (figures[name], *figures[f"{name}_interval"]))
        return f"about {value} in 100 (probably {low} to {high})"

    if figures["precision"] is None:
        return f"{subject} finds none of the objects yet."
    return f"{subject} finds {share('recall')} of the objects, and {share('precision')} of its boxes are right."


def _basis(quality: Mapping[str, Any], growth: float) -> str:
    """Return what the figures were counted on, and how that may differ from what they stand for."""
    images, chosen, objects = quality["images"], quality["chosen_images"], quality["objects"]
    kind = "images" if chosen else "random images"
    text = f"That was counted on {images} {kind} with {objects} objects, before it had learnt from them."
    if chosen:
        text += f" Random ones are few so far, so chosen ones fill in: {chosen}, which may be harder."
    if growth >= _GROWTH_WORTH_SAYING:
        text += " It has learnt much since, and is probably better now."
    return text


def _summary(figures: Mapping[str, Any], quality: Mapping[str, Any], basis: str, kept: int) -> list[str]:
    sentences = [in_words(figures, f"The {quality['model']}"), basis]
    mistakes = quality["mistakes"]
    if any(mistakes.values()):
        kind = max(mistakes, key=mistakes.get)
        sentences.append(f"Its commonest mistake is {_KINDS[kind]}: {mistakes[kind]} of {sum(mistakes.values())}.")
    elif kept:
        sentences.append("Its suggestions were all kept there, so this holds only if they were checked with care.")
    if name := quality["worst_class"]:
        sentences.append(f"It does worst on {name}. {in_words(quality['classes'][name], 'There it')}")
    if confusion := quality["confusion"]:
        sentences.append("It took {name} for {taken_for} {times} times, more than any other pair.".format(**confusion))
    return [*sentences, _MORE_TIME[quality["more_time_pays"]]]


def withheld(reason: str = _TOO_FEW) -> dict[str, Any]:
    """Return the fields of `quality_figures` for a campaign that has none."""
    nothing = dict.fromkeys(("model", "mistakes", "worst_class", "confusion", "more_time_pays"))
    counts = dict.fromkeys(("images", "chosen_images", "objects"), 0)
    summary = [f"No precision and recall yet: {reason}."]
    quality = nothing | counts | {"classes": {}, "withheld": reason, "summary": summary}
    return _fields(None, None) | {"quality": quality}


def quality_figures(
    model: str,
    classes: Sequence[str],
    labels_now: float,
    recent: Sequence[ScoredImage],
    earlier: Sequence[ScoredImage] = (),
    chosen: Sequence[ScoredImage] = (),
) -> dict[str, Any]:
    """Return `precision`, `recall`, their intervals, and the details under `quality`.

    Args:
        model: `DETECTOR` or `QUICK_LEARNER`.
        labels_now: how much the newest such model has learnt from, in boxes.
        recent, earlier: the images that count, scored with the last few models and with those before.
        chosen: further recent images that were not drawn at random. They only help to find the commonest confusion.
    """
    if images_with_objects(recent) < LEAST_IMAGES:
        return withheld()
    figures, by_class = _fields(*precision_and_recall(recent, labels_now)), _classes(recent, classes, labels_now)
    mistakes = map(sum, zip(*(one.comparison.mistakes for one in recent), strict=True))
    quality = {
        "model": model,
        "images": len(recent),
        "chosen_images": sum(one.was_chosen for one in recent),
        "objects": sum(one["objects"] for one in by_class.values()),
        "classes": by_class,
        "mistakes": dict(zip(Mistakes._fields, mistakes, strict=True)),
        "worst_class": _worst_class(by_class),
        "confusion": _confusion([*recent, *chosen], classes),
        "more_time_pays": more_time_pays(recent, earlier),
        "withheld": None,
    }
    basis = _basis(quality, growth_of_labels(recent, labels_now))
    summary = _summary(figures, quality, basis, sum(int(one.kept.sum()) for one in recent))
    return figures | {"quality": quality | {"summary": summary}}
