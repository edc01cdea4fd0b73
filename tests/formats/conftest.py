import json
from pathlib import Path

import pytest

from baod_d2.formats.dataset import read_dataset
from helpers import write_image


class Folder:
    """Lays out a data set of 64 x 48 images, and reads it."""

    def __init__(self, path):
        self.path = path

    def images(self, *names, **options):
        for name in names:
            write_image(self.path / name, **options)

    def write(self, name, content):
        """Anything but text and bytes is written as JSON."""
        content = content if isinstance(content, str | bytes) else json.dumps(content)
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return self.path / name

    def read(self, opened=""):
        """By each image's path: its boxes as (class, x0, y0, x1, y1), its set of tags, or None."""
        dataset = read_dataset(self.path / opened)
        self.warnings = "\n".join(dataset.warnings)
        found = {}
        for key, image in dataset.images.items():
            label = dataset.labels.get(key)
            if label and label.boxes is not None:
                label = [(box.name, *(round(value, 1) for value in box.corners)) for box in label.boxes]
            found[Path(image.path).relative_to(self.path).as_posix()] = getattr(label, "tags", label)
        return found


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)
