"""The peak memory of `baod predict` on a long video, as a ratio to that on one a tenth as long."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import PIL.Image

import common  # noqa: F401  (puts the checkout on the path)
from baod_d2.formats.video import Video, writing_video

SIZE, RATE = (320, 240), 25


def write_video(path, frames):
    """Blurred blots that drift, so that no two frames are the same."""
    blots = PIL.Image.fromarray(np.random.default_rng(0).integers(256, size=(12, 16, 3), dtype=np.uint8)).resize(SIZE)
    with writing_video(path, Video(str(path), *SIZE, frames, RATE, frames / RATE)) as write:
        for number in range(frames):
            write(blots.rotate(number / 7), number / RATE)


def peak_megabytes(model, video, out):
    # With no threshold, each frame writes as many boxes as the detector gives.
    options = ["--out", out, "--min-score", "0", "--no-images"]
    command = [sys.executable, "-m", "baod_d2", "predict", model, video, *options]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, cwd=Path(__file__).parent.parent) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("baod predict failed")
    return usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=os.path.abspath, help="a campaign's or a simulation's folder")
    parser.add_argument("--frames", type=int, default=10_000)
    options = parser.parse_args()
    peaks = []
    with tempfile.TemporaryDirectory() as folder:
        for frames in (options.frames // 10, options.frames):
            video, out = Path(folder, f"{frames}.mp4"), Path(folder, str(frames))
            write_video(video, frames)
            peaks.append(peak_megabytes(options.model, video, out))
            rows = len((out / "counts.csv").read_text().splitlines()) - 1
            print(f"{rows:,} frames counted in {peaks[-1]:.0f} MB", flush=True)
    print(f"Ten times the frames take {peaks[1] / peaks[0]:.2f} times the memory.")


if __name__ == "__main__":
    main()
