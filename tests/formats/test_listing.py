import os
from pathlib import Path

import cv2
import numpy as np
import pytest

from baod_d2 import InputError
from baod_d2.formats import video
from baod_d2.formats.images.reading import read_upright
from baod_d2.formats.locations import list_images
from baod_d2.formats.records import Problems
from baod_d2.formats.video import draw_frames
from helpers import run_python, write_image


def write_video(path, places, frames_each=15):
    """A fixed camera with some noise, and a small thing that stays a while at each of `places`."""
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*"mp4v"), 10, (160, 120))
    rng = np.random.default_rng(0)
    for place in np.repeat(places, frames_each):
        frame = rng.integers(60, 76, (120, 160, 3), dtype=np.uint8)
        frame[50:62, place : place + 12] = 255
        writer.write(frame)
    writer.release()
    return str(path)


def places_in(frames):
    return [read_upright(frame).convert("L").point(lambda tone: tone > 160).getbbox()[0] for frame in frames]


def test_each_view_of_a_video_is_drawn_once(tmp_path):
    path = tmp_path / os.fsdecode(b"caf\xe9 100%d.mp4")
    os.rename(write_video(tmp_path / "a.mp4", [10, 60, 10, 110]), path)
    problems = Problems()
    assert places_in(draw_frames(str(path), tmp_path / "frames", problems)) == [10, 60, 110]
    assert problems == Problems()


def test_drawing_is_repeatable_and_resumes(tmp_path):
    path = write_video(tmp_path / "a.mp4", [10, 60, 110])
    frames = list(map(Path, draw_frames(path, tmp_path / "frames", Problems())))
    contents, written = [frame.read_bytes() for frame in frames], frames[0].stat().st_mtime_ns
    frames[-1].unlink()
    assert draw_frames(path, tmp_path / "frames", Problems()) == list(map(str, frames))
    assert [frame.read_bytes() for frame in frames] == contents and frames[0].stat().st_mtime_ns == written
    namesake = write_video(tmp_path / "a.mp4", [30])
    assert places_in(draw_frames(namesake, tmp_path / "frames", Problems())) == [30]


def test_the_frames_allowed_span_the_whole_video(tmp_path, monkeypatch):
    monkeypatch.setattr(video, "MAX_FRAMES_DRAWN", 3)
    path = write_video(tmp_path / "a.mp4", [0, 20, 40, 60, 80, 100], 5)
    assert places_in(draw_frames(path, tmp_path / "frames", Problems())) == [0, 40, 80]
    monkeypatch.setattr(video, "MAX_VIDEO_FRAMES", 29)
    with pytest.raises(InputError, match="limit of 29 frames"):
        draw_frames(path, tmp_path / "more", Problems())


def test_a_broken_video_is_named(tmp_path):
    (tmp_path / "a.mp4").write_text("no")
    with pytest.raises(InputError, match=r"a\.mp4: is not a readable video"):
        draw_frames(str(tmp_path / "a.mp4"), tmp_path / "frames", Problems())
    whole = Path(write_video(tmp_path / "b.avi", [10, 60, 110]))
    whole.write_bytes(whole.read_bytes()[: whole.stat().st_size // 2])
    problems = Problems()
    assert draw_frames(str(whole), tmp_path / "frames", problems) and "of its 45 frames" in problems.warnings[0]


def test_check_says_what_it_sees_of_videos(tmp_path):
    write_video(tmp_path / "a.mp4", [10, 60])
    (tmp_path / "b.mp4").write_text("no")
    result = run_python("-m", "baod_d2", "check", tmp_path)
    assert "a.mp4: 160x120, 30 frames, 3 s" in result.stdout and "b.mp4: is not a readable video" in result.stdout
    assert (result.returncode, result.stderr) == (1, "")


def test_a_listing_names_all_that_it_leaves_out(tmp_path, monkeypatch):
    for name in ("a.jpg", "locked/b.jpg", "campaign/c.jpg", "d.gif"):
        write_image(tmp_path / name)
    for name in ("a.txt", "README.txt", "clip.MOV", "Thumbs.db"):
        (tmp_path / name).write_text("")
    (tmp_path / "drive").symlink_to(tmp_path / "unplugged")
    scandir = os.scandir

    def refusing(path):  # Permissions do not hold for root, as which tests may run.
        if path.endswith("locked"):
            raise PermissionError(13, "Permission denied", path)
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refusing)
    for labels, more in (([], {"a.txt"}), ([str(tmp_path)], set())):
        problems = Problems()
        found = list_images(tmp_path, problems, labels, without=[tmp_path / "campaign"])
        assert (found.images, found.videos) == ([str(tmp_path / "a.jpg")], [str(tmp_path / "clip.MOV")])
        assert {Path(warning.partition(":")[0]).name for warning in problems.warnings} == {
            *("locked", "drive", "d.gif"),
            *more,
        }
    with pytest.raises(InputError, match="locked: cannot be read"):
        list_images(tmp_path / "locked", Problems())
