"""The frozen detector as one ONNX file."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from .graph import Graph, bicubic, example_image

# The first whose Resize can antialias.
OPSET = 18
_OUTPUTS = ("boxes", "scores", "classes")

README = """\
# An object detector

`model.onnx` was trained with BAOD, and runs with `onnxruntime` alone. It holds its own resizing, normalisation and
non-maximum suppression.

| Tensor | Is | Type | Shape | Holds |
| --- | --- | --- | --- | --- |
| `image` | input | uint8 | (height, width, 3) | One upright RGB image of any size, from 0 to 255 |
| `boxes` | output | float32 | (n, 4) | x0, y0, x1, y1 in the image's pixels, best first |
| `scores` | output | float32 | (n,) | From 0 to 1. Faint detections are included, so apply the thresholds |
| `classes` | output | int64 | (n,) | Lines of `classes.txt`, counted from 0 |

`thresholds.json` has for each class the score from which a detection counts as an object. The names and the thresholds
are also in the model's metadata, as JSON under the keys `classes` and `thresholds`.

```python
import json, numpy, onnxruntime, PIL.Image, PIL.ImageOps

session = onnxruntime.InferenceSession("model.onnx")
names = open("classes.txt", encoding="utf-8").read().splitlines()
thresholds = json.load(open("thresholds.json", encoding="utf-8"))
picture = PIL.ImageOps.exif_transpose(PIL.Image.open("photo.jpg"))
assert not picture.mode.startswith(("I", "F")), "Scale this image to 8 bits first: convert() would clip it."
boxes, scores, classes = session.run(None, {"image": numpy.asarray(picture.convert("RGB"))})
for box, score, number in zip(boxes, scores, classes):
    if score >= thresholds[names[number]]:
        print(names[number], score, box)
```

OpenCV reads BGR, so convert its images to RGB first. Other images must look as they did in training: BAOD takes the
high byte of 16-bit values that span half their range, stretches other deep images from their least value to their
greatest, and lays transparent ones on white, or on black if they are very light.
"""


class _Bicubic(torch.autograd.Function):
    """torch's exporter lacks antialiased resizing, although ONNX has it."""

    @staticmethod
    def forward(context: Any, pixels: Tensor, shape: Tensor) -> Tensor:
        return bicubic(pixels, shape[2], shape[3])

    @staticmethod
    def symbolic(graph: Any, pixels: Any, shape: Any) -> Any:
        as_pillow = {"mode_s": "cubic", "cubic_coeff_a_f": -0.5, "antialias_i": 1, "exclude_outside_i": 1}
        unused = graph.op("prim::Constant").setType(torch.OptionalType.ofTensor())
        resized = graph.op("Resize", pixels, unused, unused, shape, **as_pillow)
        return resized.setType(pixels.type().with_sizes([1, 3, None, None]))


def _resize(pixels: Tensor, height: Tensor, width: Tensor) -> Tensor:
    resized: Tensor = _Bicubic.apply(pixels, torch.stack([torch.tensor(1), torch.tensor(3), height, width]))
    return resized


@contextmanager
def _stdout_discarded() -> Iterator[None]:
    """When the exporter fails, its C++ prints thousands of lines of graph, which `redirect_stdout` would not catch."""
    sys.stdout.flush()
    saved = os.dup(1)
    try:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), 1)
        yield
    finally:
        os.dup2(saved, 1)
        os.close(saved)


def export_onnx(model: nn.Module, thresholds: dict[str, float], folder: Path) -> Callable[[NDArray[Any]], Any]:
    """Write model.onnx and its README, and return a function that runs that file on an image (H, W, 3).

    `thresholds` has every class, in the model's order.
    """
    import onnx
    import onnxruntime

    from .onnx_rewrites import with_fast_bicubic

    path = folder / "model.onnx"
    free_axes = {"image": {0: "height", 1: "width"}, **{name: {0: "n"} for name in _OUTPUTS}}
    with torch.no_grad(), _stdout_discarded():
        # The newer exporter cannot follow Detectron2's sizes that depend on the data.
        torch.onnx.export(
            Graph(model, _resize),
            (example_image(),),
            str(path),
            input_names=["image"],
            output_names=list(_OUTPUTS),
            dynamic_axes=free_axes,
            opset_version=OPSET,
            dynamo=False,
        )
    written = with_fast_bicubic(onnx.load(path))
    onnx.helper.set_model_props(
        written, {"classes": json.dumps(list(thresholds)), "thresholds": json.dumps(thresholds)}
    )
    onnx.save(written, path)
    (folder / "README.md").write_text(README, encoding="utf-8")
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    return lambda image: session.run(None, {"image": image})
