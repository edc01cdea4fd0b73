"""A red rectangle is found in a screenshot and boxed there, so the page's own idea of where it is plays no part."""

import io

import numpy as np
import PIL.Image
import pytest
from playwright.sync_api import expect

# How an upright picture is stored under each EXIF orientation.
STORED = {1: lambda pixels: pixels, 3: lambda pixels: pixels[::-1, ::-1], 5: lambda pixels: pixels.swapaxes(0, 1)}
STORED[6] = np.rot90
TRUE = (101, 52, 160, 93)


def with_rectangle(make_project, tmp_path, orientation=1, size=(320, 200), corners=TRUE):
    pixels = np.full((size[1], size[0], 3), 90, np.uint8)
    pixels[corners[1] : corners[3], corners[0] : corners[2]] = (255, 0, 0)
    exif = PIL.Image.Exif()
    exif[0x0112] = orientation
    (tmp_path / "images").mkdir()
    stored = PIL.Image.fromarray(STORED[orientation](pixels))
    stored.save(tmp_path / "images/photo.jpg", exif=exif, quality=95, subsampling=0)
    return make_project(tmp_path / "images", ["patch"])


def red_on_screen(person):
    """Its two corners, in CSS pixels."""
    shot = np.asarray(PIL.Image.open(io.BytesIO(person.page.screenshot())).convert("RGB")).astype(int)
    ratio = shot.shape[1] / person.page.viewport_size["width"]
    # Halfway between the red and the grey.
    red = (shot[..., 0] - shot[..., 1] > 127) & (shot[..., 1] < 80)
    [rows], [columns] = red.any(1).nonzero(), red.any(0).nonzero()
    return (columns[0] / ratio, rows[0] / ratio), ((columns[-1] + 1) / ratio, (rows[-1] + 1) / ratio)


def middle(corners):
    return np.mean(corners, axis=0).tolist()


def assert_boxed(person, project, question, corners=TRUE):
    person.button("Done").click()
    person.saved()
    [box] = project.known(question).boxes
    assert box.corners == pytest.approx(corners, abs=1)


@pytest.mark.parametrize(
    ("orientation", "ratio", "zooms"), [(1, 1, False), (6, 2, True), (5, 1.25, True), (3, 1.5, False)]
)
def test_under_rotation_zoom_and_pixel_ratios(make_project, tmp_path, visit, orientation, ratio, zooms):
    project = with_rectangle(make_project, tmp_path, orientation)
    person = visit(project, device_scale_factor=ratio, viewport={"width": 1003, "height": 701})
    question, mouse = person.question(), person.page.mouse
    if zooms:
        before = red_on_screen(person)
        mouse.move(*middle(before))
        mouse.wheel(0, -300)
        person.drag_on_screen((500, 400), (543, 369), button="right")
        after = red_on_screen(person)
        assert np.ptp(after, axis=0)[0] > 1.3 * np.ptp(before, axis=0)[0]
        assert np.subtract(middle(after), middle(before)) == pytest.approx([43, -31], abs=2)
    person.drag_on_screen(*red_on_screen(person))
    assert_boxed(person, project, question)


def test_on_a_rotated_photo_of_50_megapixels(make_project, tmp_path, visit):
    corners = (4001, 3002, 4062, 3043)
    project = with_rectangle(make_project, tmp_path, 6, (8660, 5774), corners)
    person = visit(project)
    question = person.question()
    person.page.mouse.move(*middle(red_on_screen(person)))
    with person.page.expect_response(lambda reply: "crop=" in reply.url and "size=512" in reply.url) as detail:
        person.press(*"+" * 10)
    detail.value.finished()
    # The sharp copy is drawn a moment after it has come.
    person.page.wait_for_timeout(300)
    person.drag_on_screen(*red_on_screen(person))
    assert_boxed(person, project, question, corners)


def test_a_trackpad_pinches_and_pans(make_project, tmp_path, visit):
    project = with_rectangle(make_project, tmp_path)
    person = visit(project)
    question, before = person.question(), red_on_screen(person)
    person.page.mouse.move(*middle(before))
    person.page.keyboard.down("Control")
    person.page.mouse.wheel(0, -40)
    person.page.keyboard.up("Control")
    zoomed = red_on_screen(person)
    person.page.wait_for_timeout(250)
    person.page.mouse.wheel(30, 20)
    panned = red_on_screen(person)
    assert np.ptp(zoomed, axis=0)[0] > 1.4 * np.ptp(before, axis=0)[0]
    assert np.subtract(panned, zoomed) == pytest.approx(np.array([[-30, -20]] * 2), abs=1)
    person.drag_on_screen(*panned)
    assert_boxed(person, project, question)


def test_on_a_tablet_two_fingers_zoom_and_one_draws(make_project, tmp_path, visit):
    project = with_rectangle(make_project, tmp_path)
    person = visit(project, has_touch=True, is_mobile=True, viewport={"width": 820, "height": 1100})
    question, before = person.question(), red_on_screen(person)
    screen = person.page.context.new_cdp_session(person.page)

    def touch(start, end):
        for kind, points in ("touchStart", start[:1]), ("touchStart", start), ("touchMove", end), ("touchEnd", []):
            fingers = [{"x": x, "y": y, "id": number} for number, (x, y) in enumerate(points)]
            if kind != "touchStart" or points is start or len(start) > 1:
                screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})

    x, y = middle(before)
    touch([(x - 40, y), (x + 40, y)], [(x - 80, y), (x + 80, y)])
    start, end = zoomed = red_on_screen(person)
    assert np.ptp(zoomed, axis=0) == pytest.approx(2 * np.ptp(before, axis=0), rel=0.03)
    expect(person.page.locator(".tally")).to_have_text("0 boxes")
    touch([start], [end])
    assert_boxed(person, project, question)
