"""How finely the frozen detector looks at images, from the sizes of the boxes that are paid for."""

from __future__ import annotations

import math
import statistics
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import yaml
from detectron2.config import CfgNode

from .. import terminal
from ..budget.snapshot import Snapshot
from ..modeling.weights_header import read_header

# The patches wanted across an object, and the fewest pixels across a patch for which they are taken. An object needs
# two, even of enlarged pixels. It gains from four, where a large photo has real pixels to fill them.
_AIMS = ((2, 9), (4, 14))


def _sides(snapshot: Snapshot, patches: int) -> Iterator[tuple[str, float, float]]:
    """Each box's class, its mean side in patches, and the side of a patch in pixels, all without tiles."""
    for image in snapshot.labelled:
        patch = math.sqrt(image.width * image.height / patches)
        for box in snapshot.known[image.key].boxes:
            yield box.name, math.sqrt((box.x1 - box.x0) * (box.y1 - box.y0)) / patch, patch


def with_resolution(cfg: CfgNode, snapshot: Snapshot) -> CfgNode:
    """With as many tiles as the smaller classes need, within `BAOD.FEATURES.MAX_TILES`."""
    cfg, sides_by_class, patch_sides = cfg.clone(), dict[str, list[float]](), []
    features = cfg.BAOD.FEATURES
    for name, side, patch in _sides(snapshot, features.PATCHES):
        sides_by_class.setdefault(name, []).append(side)
        patch_sides.append(patch)
    if not (cfg.BAOD.CACHE.ENABLED and patch_sides):
        return cfg
    # mAP counts every class alike, so a class of small objects matters even if it has few.
    small = float(np.quantile(list(map(statistics.median, sides_by_class.values())), 0.25))
    patch = statistics.median(patch_sides)
    needed, useful = (min(math.ceil(across / small), patch // fewest) for across, fewest in _AIMS)
    if (tiles := int(min(max(needed, useful), features.MAX_TILES))) > features.TILES:
        features.TILES = tiles
        terminal.say(
            f"The smaller objects are {small:.1f} patches wide, so each image is looked at in {tiles} x {tiles} tiles. "
            f"Its features take {tiles**2} times the time and the space; BAOD.FEATURES.MAX_TILES limits that."
        )
    if needed > features.TILES and small * features.TILES < 1:
        terminal.warn(
            f"the smaller objects are narrower than one patch, and will often be missed. Set BAOD.FEATURES.MAX_TILES "
            f"to {needed:.0f}, which takes {(needed / features.TILES) ** 2:.1f} times as long"
        )
    return cfg


def at_trained_resolution(cfg: CfgNode, weights: str | Path) -> CfgNode:
    """And on the encoder of a final fit, which need not be that of the rounds."""
    cfg, header = cfg.clone(), read_header(Path(weights), Path(weights))
    cfg.BAOD.FEATURES.TILES = header.get("tiles", cfg.BAOD.FEATURES.TILES)
    if "final" in header:
        trained = yaml.safe_load(header["config"])["BAOD"]["FEATURES"]
        cfg.BAOD.FEATURES.update(MODEL=trained["MODEL"], TUNED=trained["TUNED"])
    return cfg
