import os
from pathlib import Path

import pytest

from baod_d2 import InputError
from baod_d2.formats.locations import list_images
from baod_d2.formats.records import Problems
from helpers import write_image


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
