"""The default detector's two stages, which learn from few boxes in few steps.

Shape legend:
    H, W: the rows and columns of one image's feature map, whose cells are `STRIDE` pixels wide
    C: channels
    N: boxes, as x0, y0, x1, y1
    G: an image's known objects
    K: classes
    P: the bins along one side of a pooled region

Inference uses no `len()`, `int()` or `if` on what depends on the image, so that the exports can trace it.
"""

from .proposals import DenseProposals
from .roi_heads import EdgeROIHeads

__all__ = ["DenseProposals", "EdgeROIHeads"]
