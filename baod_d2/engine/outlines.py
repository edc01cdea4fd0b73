"""The segmenter's part in clicks and picks, where the paid boxes show that it suits the images."""

from __future__ import annotations

import functools
import logging
from collections.abc import Sequence

import numpy as np
from detectron2.config import CfgNode
from numpy.typing import NDArray

from ..budget.actions.pick import MOST_CANDIDATES
from ..data.catalog import Record, corners_of, image_of, is_boxed
from ..data.completion import detection_at, off_centre
from ..data.predictions import Detections, overlaps
from ..modeling.segmenter import open_segmenter

_logger = logging.getLogger(__name__)

_IMAGES_TRIED, _OBJECTS_TRIED_IN_EACH = 12, 4
_TIGHT, _LEAST_SHARE_OF_TIGHT = 0.7, 0.4
_IOU_THAT_AGREES, _IOU_OF_ONE_CANDIDATE = 0.5, 0.9


class Outliner:
    """The segmenter is loaded, and tried on the boxes of `labelled`, when the first point needs it."""

    def __init__(self, cfg: CfgNode, labelled: Sequence[Record]) -> None:
        self.cfg, self.labelled = cfg, labelled

    @functools.cached_property
    def share_of_tight(self) -> float:
        """Of the drawn boxes, the share for which a click at the centre gives a tight one among its candidates."""
        tried = [record for record in self.labelled if is_boxed(record) and _drawn(record)][:_IMAGES_TRIED]
        best: list[float] = []
        for record in tried if self.cfg.BAOD.SEGMENTER.MODEL else ():
            boxes = np.array(_drawn(record)[:_OBJECTS_TRIED_IN_EACH], dtype=np.float32)
            found = open_segmenter(self.cfg).outlines(image_of(record), ((boxes[:, :2] + boxes[:, 2:]) / 2).tolist())
            best += [float(overlaps(box[None], own).max()) for box, own in zip(boxes, found, strict=True)]
        share = float(np.mean(np.array(best) >= _TIGHT)) if best else 0.0
        _logger.info(f"The segmenter has a tight box for {share:.0%} of {len(best)} drawn ones")
        return share

    def _outlines(self, record: Record) -> list[NDArray[np.float32]]:
        """For each point (n, 5): boxes, and the IoU that is expected of their masks."""
        if self.share_of_tight < _LEAST_SHARE_OF_TIGHT:
            return [np.zeros((0, 5), dtype=np.float32)] * len(record["points"])
        return open_segmenter(self.cfg).outlines(image_of(record), [point[:2] for point in record["points"]])

    def improved(self, record: Record, found: Detections) -> Detections:
        """With a sure detection for each point: the mean of the detector's box and the mask's that agrees with it."""
        rows = []
        for point, outlines in zip(record["points"], self._outlines(record), strict=True):
            guess = detection_at(point, found).boxes
            if len(outlines):
                agreement = overlaps(guess, outlines).sum(axis=0)
                best = (2 * agreement + outlines[:, 4] - off_centre(point[0], point[1], outlines) / 5).argmax()
                if not len(guess) or agreement[best] > _IOU_THAT_AGREES:
                    rows.append([*np.vstack([guess, outlines[best, :4]]).mean(axis=0), 1, point[2], 0])
        return Detections(np.vstack([*rows, found.rows]).astype(np.float32))

    def candidates(self, record: Record, found: Detections) -> list[NDArray[np.float32]]:
        """For each point, a few distinct boxes (n, 4) to pick from."""
        results = []
        for point, outlines in zip(record["points"], self._outlines(record), strict=True):
            boxes = np.vstack([detection_at(point, found).boxes, outlines[:, :4]])
            repeats = np.triu(overlaps(boxes, boxes) > _IOU_OF_ONE_CANDIDATE, 1).any(axis=0)
            results.append(boxes[~repeats][:MOST_CANDIDATES])
        return results


def _drawn(record: Record) -> list[list[float]]:
    return [corners_of(box) for box in record["annotations"] if not (box.get("by_model") or box.get("iscrowd"))]
