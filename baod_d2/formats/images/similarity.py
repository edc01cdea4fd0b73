"""Images that look alike: scenes, which are chains such as the frames of one shot, and near-copies of one picture."""

from __future__ import annotations

import functools
import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import PIL.Image
import scipy  # Its parts load on first use, which spares most commands a second.
from numpy.typing import NDArray

from ...errors import InputError
from ..records import Image
from .reading import read_upright

_HASH_BITS = 63
_MOST_DIFFERING_BITS = 5
_PAIRS_AT_ONCE = 2**20
_QUICK_MASKS = 8
_LOW_HALF = np.uint64(2**32 - 1)
_MIXER = np.uint64(0x9E3779B97F4A7C15)

# Near-copies are looked for in coarse grids of brightness, and confirmed in fine ones with colour.
_COARSE_SIDE, _FINE_SIDE = 6, 48
_COARSE_TOLERANCE = 5  # Grey levels, as the root mean square over the cells.
_CANDIDATES = 8
_IMAGES_IN_FLIGHT = 256

Grid = NDArray[np.float32]
Indices = NDArray[np.intp]


@functools.cache
def _covering_masks() -> list[np.uint64]:
    """63 masks of 32 bits. Two hashes that differ in at most 5 bits are equal under at least one of them.

    Each bit gets a nonzero vector of GF(2)^6, and each such vector masks the bits that are not orthogonal to it. Any 5
    vectors have one that is orthogonal to them all. This is Pagh's locality-sensitive hashing without false negatives.
    """
    vectors = range(1, 2 ** (_MOST_DIFFERING_BITS + 1))
    # Shuffled, so that no mask leaves out a whole part of the picture. The scenes don't depend on the order.
    of_bits = np.random.default_rng(0).permutation(vectors)[:_HASH_BITS].tolist()
    return [np.uint64(sum((own & one).bit_count() % 2 << bit for bit, own in enumerate(of_bits))) for one in vectors]


def _buckets(hashes: NDArray[np.uint64], mask: np.uint64) -> tuple[Indices, Indices]:
    """The hashes that may equal another under `mask`, bucket by bucket, and the number of each one's bucket."""
    # Sorting a digest with the position in its low half is several times as fast as an argsort.
    packed = np.sort((hashes & mask) * _MIXER & ~_LOW_HALF | np.arange(len(hashes), dtype=np.uint64))
    follows = np.zeros(len(packed), dtype=bool)
    follows[1:] = packed[1:] ^ packed[:-1] <= _LOW_HALF
    shared = follows | np.roll(follows, -1)
    return (packed[shared] & _LOW_HALF).astype(np.intp), np.cumsum(~follows[shared]) - 1


def _joined(scene_of: Indices, hashes: NDArray[np.uint64], first: Indices, second: Indices) -> Indices:
    """`scene_of` after linking those pairs whose hashes are near. A scene's number is that of its first member."""
    differing = hashes[first] ^ hashes[second]
    for _ in range(_MOST_DIFFERING_BITS):
        differing &= differing - np.uint64(1)  # Clears the lowest bit that is set.
    near = np.flatnonzero(differing == 0)
    links = np.array([scene_of[first[near]], scene_of[second[near]]])
    links = links[:, links[0] != links[1]]
    if not links.size:
        return scene_of
    linked, ends = np.unique(links.ravel(), return_inverse=True)
    graph = scipy.sparse.coo_array(
        (np.ones(links.shape[1], dtype=bool), tuple(ends.reshape(2, -1))), shape=(len(linked),) * 2
    )
    _, components = scipy.sparse.csgraph.connected_components(graph, directed=False)
    renumbered = np.arange(len(scene_of))
    renumbered[linked] = linked[np.unique(components, return_index=True)[1]][components]
    return renumbered[scene_of]


def _pairs_across_scenes(members: Indices, buckets: Indices, scene_of: Indices) -> Iterator[tuple[Indices, Indices]]:
    """In batches, all pairs that share a bucket and not yet a scene."""
    own = scene_of[members]
    mixed = np.zeros(len(members), dtype=bool)
    mixed[buckets[1:][(own[1:] != own[:-1]) & (buckets[1:] == buckets[:-1])]] = True
    kept = np.flatnonzero(mixed[buckets])
    if not len(kept):
        return
    members, buckets = members[kept], buckets[kept]
    keys = buckets * len(scene_of) + own[kept]
    order = np.argsort(keys, kind="stable")
    members, keys = members[order], keys[order]
    # Each member is paired with those from the end of its own scene to the end of its bucket.
    starts = np.searchsorted(keys, keys, side="right")
    counts = np.cumsum(np.bincount(buckets))[buckets] - starts
    cuts = np.flatnonzero(np.diff(np.cumsum(counts) // _PAIRS_AT_ONCE)) + 1
    for rows in np.split(np.arange(len(members)), cuts):
        sizes = counts[rows]
        partners = np.repeat(starts[rows] - (np.cumsum(sizes) - sizes), sizes) + np.arange(sizes.sum())
        yield np.repeat(members[rows], sizes), members[partners]


def scenes(perceptual_hashes: Sequence[int]) -> Indices:
    """A number for each image, equal within a scene."""
    hashes, hash_of = np.unique(np.array(perceptual_hashes, dtype=np.uint64), return_inverse=True)
    scene_of, masks = np.arange(len(hashes)), _covering_masks()
    # Linking neighbours first gathers most frames of a long shot, whose pairs then need no comparing.
    for mask in masks[:_QUICK_MASKS]:
        members, _ = _buckets(hashes, mask)
        scene_of = _joined(scene_of, hashes, members[:-1], members[1:])
    for mask in masks:
        for first, second in _pairs_across_scenes(*_buckets(hashes, mask), scene_of):
            scene_of = _joined(scene_of, hashes, first, second)
    return scene_of[hash_of]


def ranks_within(groups: NDArray[np.intp], priority: NDArray[np.float64]) -> NDArray[np.intp]:
    """0 for the member of each group with the highest priority, 1 for the next, and so on."""
    order = np.lexsort((-priority, groups))
    ranks = np.empty(len(groups), dtype=np.intp)
    ranks[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return ranks


def _grid(image: Image, side: int, mode: str) -> Grid | None:
    """(side, side, channels) of the upright picture; `None` if its file cannot be read any more."""
    try:
        # A JPEG that is decoded much smaller than this is visibly stretched by its last, partial blocks.
        picture = read_upright(image.path, at_least=_FINE_SIDE + 5 * side)
    except InputError:
        return None
    return np.atleast_3d(np.asarray(picture.resize((side, side), PIL.Image.Resampling.BICUBIC).convert(mode), "f4"))


def _coarse_grids(images: Iterable[Image]) -> Iterator[tuple[Image, Grid]]:
    images = iter(images)
    with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as threads:
        while chunk := list(itertools.islice(images, _IMAGES_IN_FLIGHT)):
            grids = threads.map(lambda image: _grid(image, _COARSE_SIDE, "L"), chunk)
            yield from ((image, grid) for image, grid in zip(chunk, grids, strict=True) if grid is not None)


def _orientations(grid: Grid) -> list[Grid]:
    """The eight that EXIF can express. A copy that lost its EXIF tag lies in another than its original."""
    return [np.rot90(face, turns) for face in (grid, grid[::-1]) for turns in range(4)]


def _same_picture(first: Grid, second: Grid) -> bool:
    """Whether fine grids in YCbCr differ as little as encoding and resizing make them, everywhere and on average."""
    brightness, difference = first[..., 0], abs(first - second)
    # The limits follow the contrast, or all dark pictures would be alike. Blank ones give nothing to recognise.
    return bool(
        brightness.std() >= 1
        and np.sqrt(np.mean(difference[..., 0] ** 2)) <= 0.5 + 0.06 * brightness.std()
        and difference[..., 0].max() <= 2 + 0.07 * np.ptp(brightness)
        and difference[..., 1:].max() <= 40
    )


def _first_confirmed(image: Image, candidates: Iterable[Image]) -> Image | None:
    own = _grid(image, _FINE_SIDE, "YCbCr")
    if own is not None:
        for candidate in candidates:
            other = _grid(candidate, _FINE_SIDE, "YCbCr")
            if other is not None and any(_same_picture(turned, other) for turned in _orientations(own)):
                return candidate
    return None


def near_copies(images: Iterable[Image], others: Iterable[Image]) -> dict[str, Image]:
    """By key, each of `images` that is one of `others`, or that re-encoded, resized or turned; with that other one.

    It reads every file once more: resizing a JPEG can change a third of the bits of its stored hash. A file that
    cannot be read is compared by its key alone.
    """
    images, by_key = list(images), {other.key: other for other in others}
    twins = {image.key: by_key[image.key] for image in images if image.key in by_key}
    if len(twins) == len(images) or not (readable := dict(_coarse_grids(by_key.values()))):
        return twins
    known, tree = list(readable), scipy.spatial.KDTree([grid.ravel() for grid in readable.values()])
    for image, grid in _coarse_grids(image for image in images if image.key not in twins):
        queries = [turned.ravel() for turned in _orientations(grid)]
        distances, rows = tree.query(queries, _CANDIDATES, distance_upper_bound=_COARSE_TOLERANCE * _COARSE_SIDE)
        nearest = dict.fromkeys(rows.ravel()[np.argsort(distances, axis=None, kind="stable")].tolist())
        # The tree fills up with a row past its last.
        candidates = [known[row] for row in nearest if row < len(known)][:_CANDIDATES]
        if candidates and (twin := _first_confirmed(image, candidates)):
            twins[image.key] = twin
    return twins
