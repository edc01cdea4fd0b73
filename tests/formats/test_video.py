import itertools
import json
import math
import os
import struct
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
import PIL.Image
import pytest

from baod_d2 import InputError
from baod_d2.formats import video, video_sampling
from baod_d2.formats.images.reading import read_upright
from baod_d2.formats.records import Problems
from baod_d2.formats.video import Video, inspect_video, read_frames, writing_video
from baod_d2.formats.video_sampling import draw_frames
from helpers import run_python, shared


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
    monkeypatch.setattr(video_sampling, "MAX_FRAMES_DRAWN", 3)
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
    assert draw_frames(str(whole), tmp_path / "frames", problems) and "of its 4.5 seconds" in problems.warnings[0]


def test_check_says_what_it_sees_of_videos(tmp_path):
    write_video(tmp_path / "a.mp4", [10, 60])
    (tmp_path / "b.mp4").write_text("no")
    result = run_python("-m", "baod_d2", "check", tmp_path)
    assert "a.mp4: 160x120, 30 frames, 3 s" in result.stdout and "b.mp4: is not a readable video" in result.stdout
    assert (result.returncode, result.stderr) == (1, "")


def square_at(place):
    pixels = np.full((120, 160, 3), 70, np.uint8)
    pixels[48:72, place : place + 24] = 255
    return pixels


def encode(path, pictures, seconds, codec="mpeg4", options=None, pixel_aspect=None, rotation=0, rate=25):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate, {"b": "2M", **(options or {})}, width=160, height=120)
        if pixel_aspect:
            stream.codec_context.sample_aspect_ratio = pixel_aspect
        for pixels, second in zip(pictures, seconds, strict=False):
            frame = av.VideoFrame.from_ndarray(pixels, format="rgb24")
            frame.pts, frame.time_base = round(second * rate), Fraction(1, rate)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    if rotation:
        # PyAV 17 cannot write it. An MP4 has it as a matrix of fixed-point numbers in the track's header.
        content = bytearray(path.read_bytes())
        cosine, sine = (round(2**16 * part(math.radians(rotation))) for part in (math.cos, math.sin))
        struct.pack_into(">5i", content, content.rindex(b"tkhd") + 44, cosine, -sine, 0, sine, cosine)
        path.write_bytes(content)
    return str(path)


def bright_box(picture):
    return picture.convert("L").point(lambda tone: tone > 200).getbbox()


STEADY = [number / 25 for number in range(50)]


@pytest.mark.parametrize(("name", "codec"), [("a.mts", "libx264"), ("a.mpg", "mpeg2video")])
def test_interlaced_frames_show_the_picture_without_combs(tmp_path, name, codec):
    def woven(place):
        pixels = square_at(place)
        pixels[1::2] = square_at(place + 8)[1::2]
        return pixels

    path = encode(tmp_path / name, map(woven, range(0, 128, 16)), STEADY, codec, {"flags": "+ildct+ilme"})
    frames = list(read_frames(path, problems := Problems()))
    assert [frame.number for frame in frames] == list(range(8)) and problems == Problems()
    left, top, right, bottom = bright_box(frames[3].picture())
    assert left in (48, 56) and right - left == 24 and bottom - top >= 22


@pytest.mark.parametrize(("name", "codec", "rate"), [("a.webm", "libvpx", 1000), ("a.mkv", "mpeg4", 25)])
def test_a_variable_rate_is_sampled_by_time_without_a_warning(tmp_path, name, codec, rate):
    """Browsers record WebM with a clock of milliseconds for a rate."""
    places = [0] * 30 + list(range(12, 132, 12))
    seconds = [*STEADY[:30], *range(2, 12)]
    path = encode(tmp_path / name, map(square_at, places), seconds, codec, rate=rate)
    assert inspect_video(path).frames == 40
    assert [frame.seconds for frame in read_frames(path, Problems())] == pytest.approx(seconds, abs=2e-3)
    drawn = draw_frames(path, tmp_path / "frames", problems := Problems())
    assert places_in(drawn) == list(range(0, 132, 12)) and problems == Problems()


def test_time_goes_on_where_recordings_were_joined(tmp_path):
    part = Path(encode(tmp_path / "a.mts", [square_at(8)] * 50, STEADY, "mpeg2video")).read_bytes()
    (tmp_path / "joined.mts").write_bytes(part * 2)
    seconds = [frame.seconds for frame in read_frames(str(tmp_path / "joined.mts"), Problems())]
    assert seconds == pytest.approx([number / 25 for number in range(100)], abs=0.05)


@pytest.mark.parametrize(
    ("options", "size", "box"),
    [({"pixel_aspect": Fraction(2)}, (320, 120), (16, 48, 64, 72)), ({"rotation": -90}, (120, 160), (48, 8, 72, 32))],
)
def test_frames_look_as_in_a_player(tmp_path, options, size, box):
    path = encode(tmp_path / "a.mp4", [square_at(8)] * 3, STEADY, **options)
    found, picture = inspect_video(path), next(read_frames(path, Problems())).picture()
    assert (found.width, found.height) == picture.size == size and bright_box(picture) == pytest.approx(box, abs=1)


def test_real_encoders_files(tmp_path):
    anamorphic, interlaced = (
        draw_frames(str(shared(f"more_cases/video-{name}")), tmp_path, Problems())
        for name in ("anamorphic/data/clip.mp4", "interlaced/data/clip.mts")
    )
    assert {read_upright(frame).size for frame in anamorphic} == {(160, 120)}
    assert {round(np.mean(read_upright(frame).convert("L"))) for frame in interlaced} <= set(range(106, 113))


def test_a_black_frame_of_an_earlier_release_is_kept_and_the_video_drawn_again(tmp_path):
    path = write_video(tmp_path / "a.mp4", [10, 60, 110])
    first, *others = map(Path, draw_frames(path, tmp_path / "frames", Problems()))
    for file in others:
        file.unlink()
    PIL.Image.new("RGB", (160, 120)).save(first)
    (first.parent / ".frames.json").write_text(json.dumps([first.name]))
    assert places_in(draw_frames(path, tmp_path / "frames", Problems())) == [10, 60, 110]
    assert read_upright(str(first)).getbbox() is None


def test_a_written_video_keeps_its_times_and_opencv_reads_it(tmp_path):
    seconds = [0, 0.1, 0.2, 1.5]
    with writing_video(tmp_path / "out.mp4", Video("", 159, 120, 4, 10, 2)) as write:
        for place, second in zip(itertools.count(8, 8), seconds):
            write(PIL.Image.fromarray(square_at(place)[:, :159]), second)
    assert [frame.seconds for frame in read_frames(str(tmp_path / "out.mp4"), Problems())] == pytest.approx(seconds)
    capture = cv2.VideoCapture(str(tmp_path / "out.mp4"))
    places = [bright_box(PIL.Image.fromarray(capture.retrieve()[1]))[0] for _ in iter(capture.grab, False)]
    assert places == pytest.approx([8, 16, 24, 32], abs=1)


def test_a_title_that_is_not_utf8_does_no_harm(tmp_path):
    path = Path(write_video(tmp_path / "a.avi", [10]))
    assert b"Lavf" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"Lavf", b"L\xe4vf"))
    assert inspect_video(str(path)).frames == 15
