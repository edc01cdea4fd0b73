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
from ..modeling.edge.second_look import SMALL_SIDE
from ..modeling.weights_header import read_header

# The patches wanted across an object, and the fewest pixels across a patch for which they are taken. An object needs
# two, even of enlarged pixels. It gains from four, where a large photo has real pixels to fill them.
_AIMS = ((2, 9), (4, 14))
# Where windows will show the small objects better, the first look need only suspect them.
_AIMS_BEFORE_A_SECOND_LOOK = ((0.5, 9), (0.5, 14))
# Windows suffice unless an image has more small objects than they can hold.
_OBJECTS_IN_A_WINDOW = 2
_WINDOWS_ON_A_LONE_IMAGE = 40
# Of all that a training draws. A window that is hardly ever drawn does not repay its encoding.
_DRAWS_FOR_EACH_WINDOW = 3


def _sides(snapshot: Snapshot, patches: int) -> Iterator[tuple[str, float, float]]:
    """Each box's class, its mean side in patches, and the side of a patch in pixels, all without tiles."""
    for image in snapshot.labelled:
        patch = math.sqrt(image.width * image.height / patches)
        for box in snapshot.known[image.key].boxes:
            yield box.name, math.sqrt((box.x1 - box.x0) * (box.y1 - box.y0)) / patch, patch


def _tiles_for(features: CfgNode, snapshot: Snapshot, boxed_images: int) -> int:
    """Return as many tiles as the smaller classes need, and say what that costs."""
    sides_by_class, patch_sides = dict[str, list[float]](), []
    for name, side, patch in _sides(snapshot, features.PATCHES):
        sides_by_class.setdefault(name, []).append(side)
        patch_sides.append(patch)
    if not patch_sides:
        return int(features.TILES)
    # mAP counts every class alike, so a class of small objects matters even if it has few.
    small = float(np.quantile(list(map(statistics.median, sides_by_class.values())), 0.25))
    patch = statistics.median(patch_sides)
    small_objects = sum(side < SMALL_SIDE for sides in sides_by_class.values() for side in sides)
    windows_suffice = small_objects < _OBJECTS_IN_A_WINDOW * features.SECOND_LOOK * boxed_images
    aims = _AIMS_BEFORE_A_SECOND_LOOK if windows_suffice else _AIMS
    needed, useful = (min(math.ceil(across / small), patch // fewest) for across, fewest in aims)
    tiles = int(max(min(max(needed, useful), features.MAX_TILES), features.TILES))
    if tiles > features.TILES:
        terminal.say(
            f"The objects are small, so each image is looked at in {tiles} x {tiles} tiles. "
            f"Its features take {tiles**2} times the time and the space; BAOD.FEATURES.MAX_TILES limits that."
        )
    if needed > tiles and small * tiles < min(1, aims[0][0]):
        terminal.warn(
            f"the smaller objects are narrower than one patch, and will often be missed. Set BAOD.FEATURES.MAX_TILES "
            f"to {needed:.0f}, which takes {(needed / tiles) ** 2:.1f} times as long"
        )
    return tiles


def with_resolution(cfg: CfgNode, snapshot: Snapshot) -> CfgNode:
    """Return `cfg` with the numbers of tiles and of training windows that suit the paid boxes."""
    cfg = cfg.clone()
    if cfg.BAOD.CACHE.ENABLED:
        features, boxed = cfg.BAOD.FEATURES, max(sum(known.has_boxes for known in snapshot.known.values()), 1)
        features.TILES = tiles = _tiles_for(features, snapshot, boxed)
        # Few images need many windows to show their objects at several sizes. Many images do that by themselves.
        windows_a_tile = math.ceil(_WINDOWS_ON_A_LONE_IMAGE / math.sqrt(boxed * tiles**2))
        features.WINDOWS = min(features.WINDOWS, windows_a_tile) * tiles**2
        if draws := cfg.SOLVER.MAX_ITER * cfg.SOLVER.IMS_PER_BATCH:
            features.WINDOWS = min(features.WINDOWS, math.ceil(draws / _DRAWS_FOR_EACH_WINDOW / boxed))
    return cfg


def windows_in_a_second_look(cfg: CfgNode, snapshot: Snapshot) -> float:
    """Guess how many windows an image will get, from the small objects of those that are boxed."""
    features, boxed = cfg.BAOD.FEATURES, sum(known.has_boxes for known in snapshot.known.values())
    small = sum(side * features.TILES < SMALL_SIDE for _, side, _ in _sides(snapshot, features.PATCHES))
    return float(min(small / max(boxed, 1), features.SECOND_LOOK))


def at_trained_resolution(cfg: CfgNode, weights: str | Path) -> CfgNode:
    """Return `cfg` with the tiles and the encoder that these weights were trained with."""
    cfg, header = cfg.clone(), read_header(Path(weights), Path(weights))
    cfg.BAOD.FEATURES.TILES = header.get("tiles", cfg.BAOD.FEATURES.TILES)
    if "final" in header:
        trained = yaml.safe_load(header["config"])["BAOD"]["FEATURES"]
        cfg.BAOD.FEATURES.update(MODEL=trained["MODEL"], TUNED=trained["TUNED"])
    return cfg
