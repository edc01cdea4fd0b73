"""Starting a campaign from the page, on photos that have none yet."""

from __future__ import annotations

import logging
import re
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from ... import terminal
from ...budget.durations import seconds_of
from ...campaign.beside_photos import Unstarted, undamaged
from ...campaign.campaign import Campaign
from ...campaign.classes import LONGEST_CLASS_NAME, checked_classes, listed_names
from ...errors import InputError
from ...formats.locations import list_images
from ...formats.records import Problems, folded, readable
from ...report.results import LEDGER_FILE
from .campaign import LiveCampaign
from .errors import ConflictError
from .export_jobs import without_paths

_OTHER_SEPARATORS = re.compile(
    "[\n\r\t\N{FULLWIDTH COMMA}\N{FULLWIDTH SEMICOLON}\N{IDEOGRAPHIC COMMA}\N{ARABIC COMMA}]"
)
_BULLET = re.compile(r"^[^\S\n]*(?:[-*•]|\d+[.)])\s+", re.MULTILINE)
_WARNINGS_SHOWN = 5
_logger = logging.getLogger("baod_d2")


def typed_classes(text: str) -> list[str]:
    """Return the classes of a list as it is typed or pasted: with commas or on lines, with bullets, with repeats."""
    names = listed_names(_OTHER_SEPARATORS.sub(",", _BULLET.sub("", text)))
    if too_long := next((name for name in names if len(name) > LONGEST_CLASS_NAME), None):
        raise InputError(f"{too_long[:30]!r}... has over {LONGEST_CLASS_NAME} characters. Put commas between classes.")
    first_spellings = {folded(name): name for name in reversed(names)}
    return checked_classes(list(first_spellings.values())) if names else []


def _typed_seconds(text: str) -> float:
    if (number := text.strip()).isdigit():
        raise InputError(f"Is that {number}m or {number}h? Give the time a unit, as in 30m or 2h.")
    try:
        return seconds_of(text)
    except InputError:
        raise InputError(f"{text!r} is not a time to spend. Write it as 30m, 2h or 1h30m.") from None


class Start:
    """Makes the campaign once it is asked to, and then serves it until `close`.

    Args:
        on_created: is called once the campaign's folder exists, before anybody can use it.

    Attributes:
        live: the campaign, once it is ready.
    """

    def __init__(self, unstarted: Unstarted, learn: bool, on_created: Callable[[], object]) -> None:
        self.live: LiveCampaign | None = None
        self._unstarted = unstarted
        self._learn = learn
        self._on_created = on_created
        self._error: str | None = None
        self._begun_at: float | None = None
        self._thread: threading.Thread | None = None
        self._beginning = threading.Lock()
        self._closing = threading.Event()

    def close(self) -> None:
        """Close the campaign. Photos that are still being read are not waited for: a ledger appears whole or never."""
        self._closing.set()
        if self.live and self._thread:
            self._thread.join()

    def _shown(self, message: str) -> str:
        photos = self._unstarted.photos
        return readable(without_paths(message, [photos, photos.parent]))

    def state(self) -> dict[str, Any]:
        """Return the fields of `/api/start`."""
        unstarted, begun_at = self._unstarted, self._begun_at
        return {
            "phase": "ready" if self.live else "asking" if begun_at is None else "reading",
            "photos": readable(unstarted.photos.name),
            "campaign": readable(unstarted.folder.name),
            "images": len(unstarted.listing.images),
            "videos": len(unstarted.listing.videos),
            "warnings": list(map(self._shown, unstarted.warnings[:_WARNINGS_SHOWN])),
            "error": self._error,
            "seconds": 0 if begun_at is None else time.monotonic() - begun_at,
        }

    def begin(self, classes: str, budget: str, goal: str, skip_damaged: bool = False) -> None:
        """Check what was typed, and have the photos read. It returns at once."""
        if not (names := typed_classes(classes)):
            raise InputError("Name at least one class, such as gull.")
        seconds = _typed_seconds(budget)
        with self._beginning:
            if self._begun_at is not None:
                raise ConflictError("The campaign has been started already, in another tab or by someone else.")
            self._begun_at = time.monotonic()
            self._error = None
            create = partial(self._create, names, seconds, goal, skip_damaged)
            self._thread = threading.Thread(target=self._serve, args=(create,), name="start", daemon=True)
            self._thread.start()

    def _create(self, classes: list[str], seconds: float, goal: str, skip_damaged: bool) -> None:
        photos, folder = self._unstarted.photos, self._unstarted.folder
        if (folder / LEDGER_FILE).exists():
            raise InputError(f"{folder} is a campaign by now. To go on with it, run `baod annotate` again.")
        sources = undamaged(list_images(photos, Problems()), folder) if skip_damaged else photos
        created = Campaign.create(folder, sources, classes, seconds, goal=goal).created
        assert created
        terminal.say(" ".join(created.done))
        terminal.warn_all(created.warnings, "`baod check` lists them all")

    def _serve(self, create: Callable[[], None]) -> None:
        try:
            create()
            self._on_created()
            with LiveCampaign.open(self._unstarted.folder, self._learn) as live:
                self.live = live
                self._closing.wait()
        except Exception as error:  # noqa: BLE001  Whatever it is, the page shows it, and can try again.
            if not self._closing.is_set():
                _logger.warning("The campaign could not be started: %s", error)
            self._error = self._shown(str(error)) or type(error).__name__
            self._begun_at = None
