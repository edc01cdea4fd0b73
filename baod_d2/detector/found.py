"""What a detector found in one image."""

from __future__ import annotations

import base64
import html
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import PIL.Image
from numpy.typing import NDArray

from ..formats.records import Box

if TYPE_CHECKING:
    from ..data.predictions import Detections

_PREVIEW_SIDE, _ROWS_SHOWN, _SCORE_DRAWN = 640, 10, 0.5


@dataclass(frozen=True, eq=False, repr=False)
class Found:
    """N objects, best first. `found[found.scores > 0.5]` selects some.

    `boxes` (N, 4) holds x0, y0, x1, y1 in pixels of the upright image, `scores` (N,) lie from 0 to 1, and `classes`
    (N,) holds the names.
    """

    boxes: NDArray[np.float32]
    scores: NDArray[np.float32]
    classes: NDArray[np.str_]
    # A small JPEG of the image, for notebooks. The pixels themselves would make a list of results fill the memory.
    _preview: bytes = field(default=b"")
    _preview_scale: float = 1.0

    @classmethod
    def of(cls, detections: Detections, classes: Sequence[str], picture: PIL.Image.Image | None = None) -> Found:
        columns = detections.boxes.copy(), detections.scores.copy(), np.array(classes)[detections.classes]
        if picture is None:
            return cls(*columns)
        small, encoded = picture.copy(), io.BytesIO()
        small.thumbnail((_PREVIEW_SIDE, _PREVIEW_SIDE))
        small.save(encoded, "JPEG")
        return cls(*columns, encoded.getvalue(), max(small.size) / max(picture.size))

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, selection: Any) -> Found:
        rows = np.atleast_1d(np.arange(len(self))[selection])
        return Found(self.boxes[rows], self.scores[rows], self.classes[rows], self._preview, self._preview_scale)

    def above(self, thresholds: float | Mapping[str, float]) -> Found:
        """Return the objects that reach one score, or that of their class, as in `found.above(detector.thresholds)`."""
        least = [thresholds[name] for name in self.classes] if isinstance(thresholds, Mapping) else thresholds
        return self[self.scores >= np.asarray(least, dtype=np.float32)]

    def __repr__(self) -> str:
        lines = [
            f"{name} {score:.0%} at ({', '.join(f'{corner:.0f}' for corner in box)})"
            for name, score, box in zip(self.classes[:_ROWS_SHOWN], self.scores, self.boxes, strict=False)
        ]
        more = [f"and {len(self) - _ROWS_SHOWN} more"] if len(self) > _ROWS_SHOWN else []
        return "\n  ".join([f"Found {len(self)}:" if lines else "Found nothing", *lines, *more])

    def _repr_html_(self) -> str:
        from .drawing import drawn

        listing = f"<pre>{html.escape(repr(self))}</pre>"
        if not self._preview:
            return listing
        boxes = captioned(self[self.scores > _SCORE_DRAWN], self._preview_scale)
        encoded = io.BytesIO()
        drawn(PIL.Image.open(io.BytesIO(self._preview)), boxes).save(encoded, "JPEG")
        source = f"data:image/jpeg;base64,{base64.b64encode(encoded.getvalue()).decode()}"
        return f'<img src="{source}" alt="The boxes that score above {_SCORE_DRAWN:.0%}">{listing}'


def scored_boxes(found: Found) -> list[tuple[Box, float]]:
    rows = zip(found.classes.tolist(), found.boxes.tolist(), found.scores.tolist(), strict=True)
    return [(Box(name, *corners), score) for name, corners, score in rows]


def captioned(found: Found, scale: float = 1.0) -> list[tuple[Box, str]]:
    return [
        (box.moved(*(scale * corner for corner in box.corners)), f"{box.name} {score:.0%}")
        for box, score in scored_boxes(found)
    ]
