"""Finding the objects of one video frame again in another, which may be seconds away or after a cut."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial

import cv2
import numpy as np
from numpy.typing import NDArray

from ..records import Box, Image
from .reading import read_upright

Pixels = NDArray[np.uint8]

# Frames are compared with at most this long a side. The camera's motion is found on smaller copies.
_SIDE, _SIDE_FOR_THE_CAMERA = 1280, 640
_LEAST_INLIERS = 12
# The Bhattacharyya distance of two frames' colours, from which they are taken for different shots.
_COLOUR_DISTANCE_OF_A_CUT = 0.35
# A template is shrunk to about so many pixels a side. Its margin gives an object of one colour an outline to match.
_TEMPLATE_SIDE, _MARGIN = 32, 0.1
_SCALES = (1.0, 0.9, 1.11, 0.8, 1.25)
# An object is looked for within so many of its own sides, plus this share of the frame.
_REACH_IN_SIDES, _REACH_IN_FRAMES = 1.5, 0.05
# Of objects that look alike, the nearest is taken: a match at the end of the reach must be so much better.
_PENALTY_AT_FULL_REACH = 0.1
_SURE_SCORE = 0.8
_NO_MOTION = np.eye(2, 3)


def _pixels(image: Image, scale: float) -> Pixels:
    size = max(round(image.width * scale), 1), max(round(image.height * scale), 1)
    return np.asarray(read_upright(image.path, max(size)).resize(size))


def _shrunk(pixels: Pixels, scale: float) -> Pixels:
    size = max(round(pixels.shape[1] * scale), 1), max(round(pixels.shape[0] * scale), 1)
    return np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA))


def _camera_motion(first: Pixels, second: Pixels) -> NDArray[np.float64] | None:
    """Return the (2, 3) similarity transform from one frame to the other, or `None` if too few features agree."""
    scale, orb = min(_SIDE_FOR_THE_CAMERA / max(first.shape), 1), cv2.ORB.create(1000, fastThreshold=10)
    (points, features), (later_points, later_features) = (
        orb.detectAndCompute(_shrunk(frame, scale), None) for frame in (first, second)
    )
    if min(len(points), len(later_points)) < _LEAST_INLIERS:
        return None
    pairs = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True).match(features, later_features)
    starts = np.array([points[pair.queryIdx].pt for pair in pairs]) / scale
    ends = np.array([later_points[pair.trainIdx].pt for pair in pairs]) / scale
    motion, inliers = cv2.estimateAffinePartial2D(starts, ends, ransacReprojThreshold=3 / scale)
    return None if motion is None or inliers.sum() < _LEAST_INLIERS else np.asarray(motion)


def _colours_differ(first: Pixels, second: Pixels) -> bool:
    one, other = (cv2.calcHist([frame], [0, 1, 2], None, [8] * 3, [0, 256] * 3) for frame in (first, second))
    return cv2.compareHist(one, other, cv2.HISTCMP_BHATTACHARYYA) > _COLOUR_DISTANCE_OF_A_CUT


def _crop(pixels: Pixels, centre: NDArray, size: NDArray, scale: float) -> Pixels:
    """Return a part of a frame at a scale. Beyond the frame, its edge is repeated."""
    width, height = (max(round(side), 1) for side in size)
    part = cv2.getRectSubPix(pixels, (width, height), (centre[0] - 0.5, centre[1] - 0.5))
    return _shrunk(np.asarray(part), scale)


def _best_match(first: Pixels, second: Pixels, corners: NDArray, motion: NDArray) -> tuple[float, NDArray]:
    """Return the score and the corners of what is most like a box of `first`, near where `motion` takes it."""
    centre, size = (corners[:2] + corners[2:]) / 2, corners[2:] - corners[:2]
    expected, zoom = motion @ [*centre, 1], math.hypot(*motion[0, :2])
    padded = size * (1 + 2 * _MARGIN) + 2
    shrink = min(_TEMPLATE_SIDE / math.sqrt(padded.prod()), 1)
    template = _crop(first, centre, padded, shrink)
    reach = _REACH_IN_SIDES * zoom * math.sqrt(size.prod()) + _REACH_IN_FRAMES * max(second.shape)
    reach = min(reach, max(second.shape) / 2)
    span = padded * zoom * max(_SCALES) + 2 * reach
    region = _crop(second, expected, span, min(shrink / zoom / min(_SCALES), 1))
    best = -math.inf, 0.0, corners
    for scale in _SCALES:
        searched = _shrunk(region, span[0] * shrink / (zoom * scale) / region.shape[1])
        scores = cv2.matchTemplate(searched, template, cv2.TM_CCOEFF_NORMED)
        height, width = template.shape[:2]
        steps = span / searched.shape[1::-1]
        xs = (np.arange(scores.shape[1]) + (width - searched.shape[1]) / 2) * steps[0]
        ys = (np.arange(scores.shape[0]) + (height - searched.shape[0]) / 2) * steps[1]
        ranks = scores - _PENALTY_AT_FULL_REACH * np.hypot(xs, ys[:, None]) / reach
        row, column = np.unravel_index(ranks.argmax(), ranks.shape)
        if ranks[row, column] > best[0]:
            score = scores[row, column] * _likeness(template, searched[row : row + height, column : column + width])
            found, half = expected + np.array([xs[column], ys[row]]), size * zoom * scale / 2
            best = ranks[row, column], float(score), np.concatenate([found - half, found + half])
    return best[1:]


def _likeness(template: Pixels, patch: Pixels) -> float:
    """Return how alike contrast and mean colour are, from 0 to 1. Correlation is blind to both."""
    spread, other_spread = (part.std(axis=(0, 1)).mean() for part in (template, patch))
    shift = abs(template.mean(axis=(0, 1)) - patch.mean(axis=(0, 1))).max() / 255
    return float(2 * spread * other_spread / (spread**2 + other_spread**2 + 1) * (1 - shift))


def find_again(boxes: Sequence[Box], source: Image, target: Image) -> list[tuple[Box, float]]:
    """Return where these boxes of `source` lie in `target`, each with how well it matches there, from 0 to 1.

    Each is looked for by template matching, around the place to which the camera has moved it, and around its old one.
    There are none after a cut, where neither features nor colours agree.
    """
    scale = min(_SIDE / max(source.width, source.height), 1)
    first, second = _pixels(source, scale), _pixels(target, scale)
    camera = _camera_motion(first, second)
    if camera is not None and not 0.5 < math.hypot(*camera[0, :2]) < 2:
        camera = None
    if camera is None and _colours_differ(first, second):
        return []
    found = []
    for box in boxes:
        match = partial(_best_match, first, second, np.array(box.corners) * scale)
        score, corners = match(_NO_MOTION if camera is None else camera)
        # The camera may follow this object, or what passed for its motion was that of another object.
        if camera is not None and score < _SURE_SCORE:
            score, corners = max((score, corners), match(_NO_MOTION), key=lambda pair: pair[0])
        x0, y0, x1, y1 = np.clip(corners / scale, 0, [target.width, target.height] * 2).round().tolist()
        if x1 > x0 and y1 > y0:
            found.append((Box(box.name, x0, y0, x1, y1, by_model=True), max(score, 0.0)))
    return found
