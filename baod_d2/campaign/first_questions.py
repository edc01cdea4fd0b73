"""The page's plan while there is no model: images that cover the pool, so that every class shows up early."""

from __future__ import annotations

from collections.abc import Sequence

from detectron2.config import CfgNode

from ..budget import Question
from ..engine.inference import mean_features
from ..formats.records import Image
from ..selection.cover import covering
from .inputs import Inputs
from .prediction_log import PredictionLog
from .random_sample import images_to_draw, interleaved, questions_to_box
from .schedule import FIRST_BOXED_IMAGES

# Some images turn out empty, and the first training takes a while.
_IMAGES = 2 * FIRST_BOXED_IMAGES


def first_questions(cfg: CfgNode, inputs: Inputs, candidates: Sequence[Image]) -> list[Question]:
    """Return questions to box the candidates that add most to the images boxed so far, and the random share.

    There are none once every class has a box, or while tags point to images with objects. The queue then asks those.
    """
    snapshot, known = inputs.snapshot, inputs.snapshot.known
    seen = {box.name for facts in known.values() for box in facts.boxes}
    has_leads = any(facts.present and not facts.boxed for facts in known.values())
    # Without the cache, the first training would wait for features that it has no use for.
    if not (cfg.BAOD.STRATEGY.COVER_FIRST and cfg.BAOD.CACHE.ENABLED) or has_leads or seen.issuperset(snapshot.classes):
        return []
    drawn = images_to_draw(inputs, _IMAGES * inputs.costs.box)
    # Some of them are enough: a pool with hundreds of answers and no model is one of empty images.
    answered = snapshot.labelled[-len(candidates) :]
    images = [*answered, *(image for image in candidates if image.key not in known and image not in drawn)]
    if len(images) == len(answered):
        return []
    chosen = [images[row] for row in covering(mean_features(cfg, images), _IMAGES - len(drawn), len(answered))]
    PredictionLog(inputs.folder).add({}, False, [image.key for image in drawn])
    return interleaved(questions_to_box(inputs, chosen), questions_to_box(inputs, drawn))
