"""A campaign's folder, and what its ledger says of it now."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from ...budget import Costs
from ...budget.ledger import EVALUATION, POOL, Ledger
from ...budget.prices import MeasuredPrices
from ...errors import InputError
from ...files import require_version
from ...formats.images import content_key
from ...formats.records import Image, Label, folded
from ...report.results import LEDGER_FILE
from ..guards import sole_writer

FORMAT_VERSION = 1


def stamp_of(path: str) -> str:
    status = os.stat(path)
    return f"{status.st_size}:{status.st_mtime_ns}"


def _holds(path: str, key: str, stamp: str) -> bool:
    try:
        return stamp_of(path) == stamp or content_key(path) == key
    except OSError:
        return False


class Campaign:
    def __init__(self, folder: Path, ledger: Ledger) -> None:
        self.folder, self.ledger = folder, ledger

    @classmethod
    @contextmanager
    def open(cls, location: str | Path) -> Iterator[Campaign]:
        folder = Path(os.path.abspath(location))
        if not (folder / LEDGER_FILE).is_file():
            raise InputError(f"{folder}: is not a campaign. Start one with `baod init`.")
        with Ledger(folder / LEDGER_FILE) as ledger:
            if (version := ledger.setting("campaign")) is None:
                raise InputError(f"{folder}: holds a simulation, not a campaign. Its results are in report.html.")
            require_version(folder, version, FORMAT_VERSION)
            yield cls(folder, ledger)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """One writer at a time, and all of its changes or none."""
        with sole_writer(self.folder, "writing", patience=2), self.ledger.transaction():
            yield

    @property
    def classes(self) -> list[str]:
        return list(self.ledger.setting("classes"))

    @property
    def spellings(self) -> dict[str, str]:
        """Every name that a class has had, also a removed class, with what it is called now."""
        return dict(self.ledger.setting("spellings"))

    def class_named(self) -> dict[str, str]:
        return {folded(name): current for name, current in self.spellings.items()}

    def labels(self, role: str) -> dict[str, Label]:
        """In today's classes. The ledger keeps each label as it was delivered."""
        classes = set(self.classes)
        names = {name: current for name, current in self.spellings.items() if current in classes}
        return {key: label.renamed(names) for key, label in self.ledger.labels(role).items()}

    @property
    def left_seconds(self) -> float:
        """Negative after an overrun."""
        return round(self.ledger.setting("budget") - self.ledger.spent_seconds() - self.ledger.ordered_seconds(), 6)

    @property
    def assumed_costs(self) -> Costs:
        config = self.ledger.setting("config")
        each_box, base = config.get("BAOD.COST.EACH_BOX", Costs.each_box), config.get("BAOD.COST.BASE", Costs.base)
        return replace(Costs(*self.ledger.setting("costs")), each_box=each_box, base=base)

    def measured_prices(self) -> MeasuredPrices:
        """From the timings since the user last set the prices."""
        since = self.ledger.setting("costs_set_at")
        return MeasuredPrices.from_timings(
            (event.item.details["seconds"], None if event.label.boxes is None else len(event.label.boxes))
            for event in self.ledger.deliveries()
            if event.number > since and event.label and (event.item.details or {}).get("seconds")
        )

    @property
    def costs(self) -> Costs:
        return self.measured_prices().for_planning(self.assumed_costs)

    def order_folder(self, number: int) -> Path:
        return self.folder / "orders" / f"{number:03d}"

    def places_of(self, path: str, home: str) -> tuple[str, ...]:
        """Where a file may be, now that the campaign is no longer at `home`: its images may have moved with it."""
        if home == str(self.folder):
            return (path,)
        return os.path.normpath(self.folder / os.path.relpath(path, home)), path

    def sound_files(self) -> dict[str, tuple[str, str]]:
        """For each recorded path whose content is still there, where that is now and its key."""
        home, found = self.ledger.setting("home"), {}
        for path, key, stamp in self.ledger.files():
            if place := next((place for place in self.places_of(path, home) if _holds(place, key, stamp)), None):
                found[path] = place, key
        return found

    def settle_in(self) -> None:
        """Record where the images are now, after the folder or they have moved. The caller is `writing()`."""
        moved = {path: found for path, found in self.sound_files().items() if found[0] != path}
        roles = (POOL, EVALUATION)
        for role, images in zip(roles, self.survey(*roles)[0], strict=True):
            self.ledger.add_images(images, role)
        self.ledger.forget_files(moved)
        self.ledger.add_files((place, key, stamp_of(place)) for place, key in moved.values())
        self.ledger.set("home", str(self.folder))

    def survey(self, *roles: str) -> tuple[list[list[Image]], list[Image]]:
        """For each role, the images that can be read; and those of any of them that are missing or changed."""
        sound = self.sound_files()
        elsewhere = {key: place for place, key in sound.values()}
        present: list[list[Image]] = []
        lost = []
        for role in roles:
            present.append([])
            for image in self.ledger.images(role):
                place, key = sound.get(image.path, (None, None))
                if path := place if key == image.key else elsewhere.get(image.key):
                    present[-1].append(replace(image, path=path))
                else:
                    lost.append(image)
        return present, lost


def describe_lost(lost: list[Image]) -> str:
    names = ", ".join(image.path for image in lost[:3]) + (", ..." if lost[3:] else "")
    return (
        f"{len(lost)} images are missing or changed, and are left out; their labels are kept ({names}). "
        "`baod add --images FOLDER` finds them again by their content."
    )
