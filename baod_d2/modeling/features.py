"""An image's frozen features: from the device's memory, from disk, or computed."""

from __future__ import annotations

import collections
import contextlib
import functools
import itertools
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import numpy as np
import PIL.Image
import torch
from detectron2.config import CfgNode
from detectron2.utils import comm
from torch import Tensor

from .. import terminal
from ..data.windows import Window
from ..errors import InputError
from ..formats.images.grid import patch_grid
from ..formats.images.reading import read_upright
from ..formats.records import Image
from ..ranks import all_gather
from . import dinov2, timm_encoder  # noqa: F401  (register the encoders)
from .encoder import IMAGENET_MEAN, IMAGENET_STD, Encoder, in_tiles, open_encoder
from .feature_files import FeatureFiles, cache_root
from .precision import compute_dtype

Item = TypeVar("Item")
# What is encoded in one piece: a whole image, in its tiles, or a window on one.
View = Image | Window
ViewKind = TypeVar("ViewKind", bound=View)

_GPU_BATCH = 32
_PART_OF_FREE_GPU_MEMORY = 0.4


def _ahead(items: Iterable[Item], count: int) -> Iterator[Item]:
    """The same items, with `count` more of them already started."""
    started: collections.deque[Item] = collections.deque()
    for item in items:
        started.append(item)
        if len(started) > count:
            yield started.popleft()
    yield from started


def _use_one_core() -> None:
    # A thread takes torch's default at its first call, which must come before the setting, or would undo it.
    torch.get_num_threads()
    torch.set_num_threads(1)


def _counted(views: Sequence[View]) -> str:
    """Return such as "10 images and 120 windows"."""
    kinds = collections.Counter("windows" if isinstance(view, Window) else "images" for view in views)
    return " and ".join(f"{count} {kind}" for kind, count in kinds.items())


@functools.lru_cache(maxsize=3)
def _decoded_for_windows(image: Image, least_side: int) -> PIL.Image.Image:
    """Decode an image once for the windows that follow each other on it."""
    return read_upright(image.path, at_least=least_side)


class Features:
    def __init__(self, encoder: Encoder, patches: int, root: Path, max_bytes: float, tiles: int = 1) -> None:
        self.encoder, self.patches, self.tiles = encoder, patches, tiles
        resolution = f"{patches}x{tiles}x{tiles}" if tiles > 1 else patches
        self.files = FeatureFiles(root, f"{encoder.fingerprint}-{resolution}", max_bytes)
        self._on_gpu = encoder.device.type == "cuda"
        self._mean, self._std = torch.tensor([IMAGENET_MEAN, IMAGENET_STD], device=encoder.device)
        # On a CPU the system's page cache does this job.
        self._resident: dict[str, Tensor] = {}
        # Only the images that were prepared will be met again. Nothing is kept of the others.
        self._prepared: set[str] = set()
        # torch 2.4 rejects a device without an index here, and takes None for the current one.
        free_bytes = torch.cuda.mem_get_info(encoder.device.index)[0] if self._on_gpu else 0
        self._resident_room = _PART_OF_FREE_GPU_MEMORY * free_bytes

    def release_device_memory(self) -> None:
        self._resident_room += sum(features.nbytes for features in self._resident.values())
        self._resident.clear()

    @contextlib.contextmanager
    def held_still(self, images: Sequence[Image]) -> Iterator[Features]:
        """Features from which these images' are cheap to get many times, while nothing trains. Every rank enters."""
        self.prepare(images)
        yield self

    def shape(self, view: View) -> tuple[int, int, int]:
        """Return the rows, columns and channels of a view's features."""
        if isinstance(view, Window):
            return view.rows, view.columns, self.encoder.channels
        rows, columns = patch_grid(view.height, view.width, self.patches)
        return rows * self.tiles, columns * self.tiles, self.encoder.channels

    def _tiles_of(self, view: View) -> int:
        return 1 if isinstance(view, Window) else self.tiles

    def _bytes(self, view: View) -> int:
        rows, columns, channels = self.shape(view)
        return 2 * rows * columns * channels

    def pixels(self, view: View, magnification: int = 1) -> Tensor:
        """Return what the encoder is shown, as uint8 (rows x patch, columns x patch, 3), or that much larger."""
        height, width = (magnification * side * self.encoder.patch for side in self.shape(view)[:2])
        if isinstance(view, Window):
            # Rounded up to a power of two, as a JPEG is decoded anyway, so that windows of like zooms share a picture.
            picture = _decoded_for_windows(view.image, 1 << (max(view.grid) * self.encoder.patch - 1).bit_length())
            return torch.from_numpy(np.array(view.cut_from(picture, (width, height))))
        picture = read_upright(view.path, at_least=max(height, width))
        return torch.from_numpy(np.array(picture.resize((width, height), PIL.Image.Resampling.BICUBIC)))

    def _to_device(self, tensor: Tensor) -> Tensor:
        return tensor.pin_memory().to(self.encoder.device, non_blocking=True) if self._on_gpu else tensor

    def normalised(self, pixels: Tensor) -> Tensor:
        """Turn uint8 (N, H, W, 3) into the encoder's input (N, 3, H, W), on its device."""
        return ((self._to_device(pixels) - self._mean) / self._std).permute(0, 3, 1, 2)

    def decoded(self, images: Iterable[Image], magnification: int) -> Iterator[Tensor]:
        """Yield each image's `pixels`, while threads decode the next."""
        cores = torch.get_num_threads()
        with ThreadPoolExecutor(cores) as threads:
            for job in _ahead((threads.submit(self.pixels, image, magnification) for image in images), cores):
                yield job.result()

    def pictures(self, images: Iterable[Image], magnification: int) -> Iterator[Tensor]:
        """Return each image's normalised `pixels` (1, 3, H, W) in turn."""
        return (self.normalised(pixels[None]) for pixels in self.decoded(images, magnification))

    def _encode(self, pixels: Iterable[Tensor], tiles: int) -> Tensor:
        return in_tiles(self.encoder, self.normalised(torch.stack(list(pixels))), tiles)

    def _computed(self, views: Sequence[View]) -> Iterator[tuple[View, Tensor]]:
        return self._computed_in_batches(views) if self._on_gpu else self._computed_side_by_side(views)

    def _computed_in_batches(self, views: Sequence[View]) -> Iterator[tuple[View, Tensor]]:
        alike = collections.defaultdict(list)
        for view in views:
            alike[self.shape(view), self._tiles_of(view)].append(view)
        batches = []
        for (_, tiles), group in alike.items():
            size = max(_GPU_BATCH // tiles**2, 1)
            batches += [group[start : start + size] for start in range(0, len(group), size)]
        with ThreadPoolExecutor() as threads:
            decoding = (threads.map(self.pixels, batch) for batch in batches)
            for batch, decoded in zip(batches, _ahead(decoding, 2), strict=True):
                yield from zip(batch, self._encode(decoded, self._tiles_of(batch[0])), strict=True)

    def _computed_side_by_side(self, views: Sequence[View]) -> Iterator[tuple[View, Tensor]]:
        """One view on each core: faster than all cores on one, and the bits do not depend on how many there are."""
        cores = torch.get_num_threads()
        self.encoder.network.eval()  # Loads it, before the threads would each try to.

        def encoded(view: View) -> Tensor:
            return self._encode([self.pixels(view)], self._tiles_of(view))[0]

        try:
            with ThreadPoolExecutor(cores, initializer=_use_one_core) as threads:
                jobs = (threads.submit(encoded, view) for view in views)
                yield from zip(views, (job.result() for job in _ahead(jobs, 2 * cores)), strict=True)
        finally:
            # The workers' setting is also the default for threads that start later.
            torch.set_num_threads(cores)

    def _store(self, view: View, features: Tensor) -> None:
        self.files.write(view.key, features.cpu().numpy())

    def _will_return(self, view: View) -> bool:
        return (view.image if isinstance(view, Window) else view).key in self._prepared

    def _keep_resident(self, view: View, features: Tensor) -> None:
        if self._will_return(view) and features.nbytes <= self._resident_room:
            self._resident_room -= features.nbytes
            # Features first met while scoring are trained on later, which an inference tensor forbids.
            with torch.inference_mode(False):
                self._resident[view.key] = features.clone()

    def get(self, views: Sequence[View]) -> list[Tensor]:
        """Return float16 (rows, columns, channels) for each view, on the encoder's device."""
        found = {view.key: self._resident[view.key] for view in views if view.key in self._resident}
        missing = {}
        for view in views:
            if view.key in found:
                continue
            stored = self.files.read(view.key, self.shape(view))
            if stored is None:
                missing[view.key] = view
            else:
                found[view.key] = self._to_device(torch.from_numpy(stored))
                self._keep_resident(view, found[view.key])
        for view, features in self._computed(list(missing.values())) if missing else ():
            found[view.key] = features
            if isinstance(view, Window) and self._will_return(view):
                self.files.write_into_spare_room(view.key, features.cpu().numpy())
            else:
                self._store(view, features)
            self._keep_resident(view, features)
        return [found[view.key] for view in views]

    def means(self, images: Sequence[Image]) -> Tensor:
        """(images, channels) on the CPU. The first rank calls it alone."""
        self.prepare(images, alone=True)
        parts = (images[start : start + _GPU_BATCH] for start in range(0, len(images), _GPU_BATCH))
        return torch.stack([cells.float().mean(dim=(0, 1)) for part in parts for cells in self.get(part)]).cpu()

    def missing(self, images: Sequence[ViewKind]) -> list[ViewKind]:
        return [image for image in images if not self.files.has(image.key, self._bytes(image))]

    def expect(self, views: Sequence[View]) -> None:
        """Note that these will be met again, so that what is computed of them, and of windows on them, is kept."""
        self._prepared.update(view.key for view in views)

    def prepare(self, images: Sequence[View], alone: bool = False) -> None:
        """Cache what the images lack, first things first, as far as the limit allows. Every rank takes a share."""
        self.expect(images)
        missing = self.missing(images)
        needed = sum(map(self._bytes, missing))
        if needed and comm.is_main_process():
            self.files.make_room(needed, keep={image.key for image in images})
        # No rank may write before all have looked, or they would disagree on what is missing.
        room = self.files.room if alone else all_gather(self.files.room)[0]
        totals = itertools.accumulate(map(self._bytes, missing))
        fitting = [image for image, total in zip(missing, totals, strict=True) if total <= room]
        if len(fitting) < len(missing):
            terminal.warn(
                f"the features of {_counted(missing[len(fitting) :])} do not fit into {self.files.root}, and will be "
                "computed at each use; raise BAOD.CACHE.MAX_GB, or move BAOD.CACHE.DIR to a larger disk"
            )
        share = fitting if alone else fitting[comm.get_rank() :: comm.get_world_size()]
        self.files.room = sum(map(self._bytes, share))
        if share:
            seconds = self.seconds_an_image(share) * len(share)
            terminal.say(
                f"Caching the features of {_counted(fitting)} in {self.files.root}: "
                f"{sum(map(self._bytes, fitting)) / 1e9:.2f} GB, about {terminal.duration(seconds)}"
            )
            with terminal.progress("Caching features", len(share)) as advance:
                for image, features in self._computed(share):
                    if self.files.room <= 0:
                        break
                    self._store(image, features)
                    advance(1)
        if not alone:
            comm.synchronize()

    def fill(self, images: Sequence[Image], seconds: float) -> int | None:
        """Cache what the images lack for about so long, in the room that is spare, on this rank alone.

        Returns how many of them it got through, or `None` if the cache is full.
        """
        missing = self.missing(images)
        if self.files.room < (needed := sum(map(self._bytes, missing))):
            self.files.make_room(needed, keep=self.files.keys_of_whole_images())
        end, step = time.monotonic() + seconds, _GPU_BATCH if self._on_gpu else 2 * torch.get_num_threads()
        for start in range(0, len(missing), step):
            batch = missing[start : start + step]
            if sum(map(self._bytes, batch)) > self.files.room:
                return None
            # An image that has gone missing must not stop the others.
            with contextlib.suppress(InputError):
                for image, features in self._computed(batch):
                    self._store(image, features)
            if time.monotonic() > end:
                return images.index(batch[-1]) + 1
        return len(images)

    def seconds_an_image(self, images: Sequence[View]) -> float:
        list(self._computed(images[:1]))
        sample = images[: _GPU_BATCH if self._on_gpu else 2 * torch.get_num_threads()]
        start = time.perf_counter()
        for _, features in self._computed(sample):
            features.cpu()
        return (time.perf_counter() - start) / len(sample)


@functools.lru_cache(maxsize=2)
def _shared(
    model: str,
    layers: tuple[int, ...],
    device: str,
    dtype: torch.dtype,
    patches: int,
    root: Path,
    max_gb: float,
    tiles: int,
) -> Features:
    return Features(open_encoder(model, layers, torch.device(device), dtype), patches, root, max_gb * 1e9, tiles)


def open_features(cfg: CfgNode) -> Features:
    """One object serves every model of a process, so the encoder loads once and resident features stay."""
    features, cache = cfg.BAOD.FEATURES, cfg.BAOD.CACHE
    settings = (features.MODEL, tuple(features.LAYERS), cfg.MODEL.DEVICE, compute_dtype(cfg), features.PATCHES)
    return _shared(*settings, cache_root(cache.DIR), cache.MAX_GB, features.TILES)
