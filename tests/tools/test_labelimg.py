"""LabelImg itself, without a screen, started by the command in a task list's steps. `make test-tools` installs it."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from baod_d2.formats.annotations.exports import read_documents
from baod_d2.formats.annotations.task_lists import WRITERS, unique_stem
from baod_d2.formats.records import Box, Image, Problems, Task
from helpers import write_image

EXECUTABLE = os.environ.get("BAOD_LABELIMG")
pytestmark = pytest.mark.skipif(not EXECUTABLE, reason="needs LabelImg: run `make test-tools`")

# Verifies the first two images as they are, draws a box on the third, and leaves the fourth alone.
ANNOTATOR = """
import json, sys
from labelImg.labelImg import get_main_app
from PyQt5.QtCore import QPointF

app, window = get_main_app(sys.argv)
app.processEvents()
shown = []
for step in ("verify", "verify", "draw", "leave"):
    corners = lambda shape: [value for point in shape.points[::2] for value in (point.x(), point.y())]
    shown.append([[shape.label, *corners(shape)] for shape in window.canvas.shapes])
    if step == "verify":
        window.verify_image()
    if step == "draw":
        window.use_default_label_checkbox.setChecked(True)
        window.default_label_text_line.setText(window.label_hist[0])
        window.create_shape()
        window.canvas.handle_drawing(QPointF(20, 10))
        window.canvas.line[1] = window.canvas.prev_point = QPointF(50, 30)
        window.canvas.repaint()
        window.canvas.handle_drawing(QPointF(50, 30))
        window.save_file()
    window.open_next_image()
print(json.dumps(shown))
"""
SUGGESTED = (Box("dog", 10, 0, 30, 40),)


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    """The boxes that LabelImg showed on each image, and the entries that it left."""
    home, folder, tasks = tmp_path_factory.mktemp("home"), tmp_path_factory.mktemp("task list"), []
    for name, suggested in {"a": SUGGESTED, "b": (), "c": (), "d": SUGGESTED}.items():
        image = Image(name * 32, f"{name}.jpg", 64, 48)
        tasks.append(Task(image, write_image(folder / "images" / f"{unique_stem(image)}.jpg").name, "box", suggested))
    [command] = re.findall("In this folder, run: (.*)", WRITERS["voc"](folder, "001/box", tasks, ["cat", "dog"]))
    (home / "annotator.py").write_text(ANNOTATOR)
    environment = {"HOME": str(home), "QT_QPA_PLATFORM": "offscreen", "PYTHON": str(Path(EXECUTABLE).parent / "python")}
    script = f'labelImg() {{ "$PYTHON" "$HOME/annotator.py" "$@"; }}; {command}'
    result = subprocess.run(["bash", "-c", script], cwd=folder, env=environment, capture_output=True, timeout=60)
    assert result.returncode == 0, result.stderr.decode()
    problems = Problems()
    entries = read_documents(folder, problems)
    problems.raise_errors()
    return json.loads(result.stdout.splitlines()[-1]), entries


def test_suggestions_are_shown_and_only_verified_ones_are_confirmed(session):
    shown, (accepted, empty, drawn, unvisited) = session
    assert [[box[0] for box in boxes] for boxes in shown] == [["dog"], [], [], ["dog"]]
    assert [(entry.label.boxes, entry.confirmed) for entry in (accepted, empty, unvisited)] == [
        (SUGGESTED, True),
        ((), True),
        (SUGGESTED, False),
    ]
    assert drawn.label.tags == {"cat"}


def test_boxes_keep_their_pixels_on_the_way_in_and_out(session):
    shown, (_, _, drawn, _) = session
    assert shown[0] == [["dog", 10, 0, 30, 40]] and drawn.label.boxes == (Box("cat", 20, 10, 50, 30),)
