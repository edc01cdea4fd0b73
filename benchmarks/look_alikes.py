"""`scenes` and `same_label` at ten times the size, on easy and on hard inputs. A ratio of 10 is linear."""

import time
import timeit
from functools import partial

import numpy as np

from common import report

# isort: split
from baod_d2.formats.images.similarity import scenes
from baod_d2.formats.records import Box, Label, same_label


def photos(count, rng):
    return rng.integers(2**63, size=count)


def moving_camera(count, rng):
    return np.bitwise_xor.accumulate(1 << rng.integers(63, size=count))


def fixed_cameras(count, rng, cameras, flickering_bits):
    masks = np.array([(1 << rng.permutation(63)[:flickering_bits]).sum() for _ in range(cameras)])
    camera = rng.integers(cameras, size=count)
    return photos(cameras, rng)[camera] ^ photos(count, rng) & masks[camera]


HASHES = {
    "photos": photos,
    "a moving camera": moving_camera,
    "a fixed camera": partial(fixed_cameras, cameras=1, flickering_bits=26),
    "50 fixed cameras": partial(fixed_cameras, cameras=50, flickering_bits=20),
}


def scattered(count, rng):
    return rng.uniform(0, 4000, (count, 4))


def in_a_grid(count, rng):
    return np.tile(np.transpose(np.divmod(np.arange(count), 50)) * 20.0, 2)


def in_stacks(count, rng):
    return rng.integers(2, size=(count, 4)) * 100.0


def in_a_heap(count, rng):
    return rng.uniform(0, 2, (count, 4))


def labels(layout, count, shift):
    """A label, and the same one shuffled with each corner moved by up to `shift` pixels."""
    rng = np.random.default_rng(0)
    corners = layout(count, rng)
    moved = rng.permutation(corners + rng.uniform(-shift, shift, corners.shape))
    return [Label.boxed(Box("cell", *row) for row in rows.tolist()) for rows in (corners, moved)]


def processor_seconds(work, repeats=1):
    return min(timeit.repeat(work, timer=time.process_time, number=1, repeat=repeats))


def main():
    for layout in (scattered, in_a_grid, in_stacks, in_a_heap):
        for shift in (0, 0.25, 0.6):
            times = [processor_seconds(partial(same_label, *labels(layout, n, shift), 0.51), 3) for n in (2000, 200)]
            report(f"same_label, {layout.__name__}, moved by {shift}, 2,000 boxes against 200", *times, "s")
    for name, hashes in HASHES.items():
        times = [
            processor_seconds(partial(scenes, hashes(n, np.random.default_rng(0)).tolist()))
            for n in (2_000_000, 200_000)
        ]
        report(f"scenes, {name}, 2,000,000 images against 200,000", *times, "s")


if __name__ == "__main__":
    main()
