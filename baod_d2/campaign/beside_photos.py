"""The campaign that `baod annotate` keeps beside a folder of photos, or a video."""

from __future__ import annotations

import os
import shlex
from dataclasses import dataclass
from pathlib import Path

from .. import terminal
from ..errors import InputError
from ..formats.dataset import open_images
from ..formats.listing import Listing
from ..formats.locations import list_images
from ..formats.records import Entry, Problems
from ..formats.video import VIDEO_SUFFIXES
from ..formats.video_sampling import draw_frames
from ..report.results import LEDGER_FILE
from .campaign import Campaign
from .image_files import locate_images, stamp_of
from .store import FRAMES, Store

_SUFFIX = "-baod"
# Only BAOD writes these. Names such as `orders` alone could be anybody's.
_TRACES_OF_A_CAMPAIGN = ("ledger.*sqlite*", "rounds/*/inputs.json", "orders/*/order.csv", "live/trained.json")
_DRAWN_FRAMES = f"{FRAMES}/*/.frames.json"


@dataclass(frozen=True)
class Unstarted:
    """Photos that have no campaign yet. `folder` is where it will be."""

    photos: Path
    folder: Path
    listing: Listing
    warnings: list[str]


def _is_campaign(folder: Path, *more_traces: str) -> bool:
    """Return whether a folder has a ledger. Raises `InputError` if it evidently had one."""
    if os.path.isfile(folder / LEDGER_FILE):
        return True
    if trace := next(
        (path for pattern in (*_TRACES_OF_A_CAMPAIGN, *more_traces) for path in folder.glob(pattern)), None
    ):
        raise InputError(
            f"{folder}: looks like a campaign ({trace.relative_to(folder)}), but its {LEDGER_FILE}, which holds the "
            "answers, is missing. Restore that from a copy, or move the folder away to start anew."
        )
    return False


def _is_free(folder: Path) -> bool:
    """Return whether a folder is absent, or holds no more than an interrupted start leaves behind."""
    if not os.path.lexists(folder):
        return True
    return folder.is_dir() and all(one.name == FRAMES or one.name.startswith(".") for one in folder.iterdir())


def _elsewhere(photos: Path) -> str:
    return f"start a campaign elsewhere with `baod init DIR --images {shlex.quote(str(photos))}`"


def _unstarted(photos: Path, folder: Path) -> Unstarted:
    problems = Problems()
    try:
        listing = list_images(photos, problems)
    except InputError as error:
        raise InputError(str(error).replace(": holds no images", ": is not a campaign, and holds no images")) from None
    if folder.resolve().is_relative_to(photos.resolve()):
        raise InputError(f"{photos}: has no place beside it for a campaign. Instead, {_elsewhere(photos)}.")
    if not os.access(place := folder if folder.exists() else folder.parent, os.W_OK):
        raise InputError(f"{place}: cannot be written, so it cannot keep a campaign. Instead, {_elsewhere(photos)}.")
    return Unstarted(photos, folder, listing, problems.warnings)


def undamaged(files: Listing, campaign: Path) -> list[str]:
    """Return the images and videos that can be read, and warn of the others. The campaign keeps the videos' frames."""
    problems, of_videos = Problems(), Problems()
    opened = open_images((Entry(path, path, None, path=path) for path in files.images), problems)
    sound = [image.path for image, _ in opened if image]
    for video in files.videos:
        with problems.collecting():
            draw_frames(video, campaign / FRAMES, of_videos)
            sound.append(video)
    left_out = [f"left out: {error}" for error in problems.errors]
    terminal.warn_all(left_out + of_videos.warnings, "`baod check` lists them all")
    return sound


def _add_new_photos(photos: Path, folder: Path) -> None:
    """Take in the photos that have come into their folder since the last time, or have changed."""
    with Store.open(folder) as store:
        places = {Path(image.path).parent for image in locate_images(store).readable.values()}
        known = {(path, stamp) for path, _, stamp in store.ledger.files()}
    # Resolved, since a link may lead to the same folder under another name.
    homes = {photos.resolve(), (folder / FRAMES).resolve()}
    if places and homes.isdisjoint(above.resolve() for place in places for above in (place, *place.parents)):
        raise InputError(f"{folder}: is a campaign on other images. Rename it, or {_elsewhere(photos)}.")
    try:
        listed = list_images(photos, Problems()).images
        if new := [path for path in listed if (path, stamp_of(path)) not in known]:
            terminal.say(f"Reading {len(new):,} files that are new in {photos}.")
        if new := undamaged(Listing(images=new), folder):
            changes = Campaign(folder).add(images=new)
            terminal.say(" ".join(changes.done))
            terminal.warn_all(changes.warnings, "`baod check` lists them all")
    except (InputError, OSError) as error:
        terminal.warn(f"no new photos were taken in: {error}")


def campaign_for(location: str | os.PathLike[str]) -> Path | Unstarted:
    """Return the folder of the campaign that lies at a location or beside it, or else the photos to start one on.

    A campaign beside a folder first takes in that folder's new photos.
    """
    given = Path(os.path.abspath(os.path.expanduser(location)))
    if not (given.is_dir() or (given.is_file() and given.suffix.lower() in VIDEO_SUFFIXES)):
        cause = "is neither a folder nor a video" if given.exists() else "does not exist"
        raise InputError(f"{given}: {cause}, and so is not a campaign. Give a campaign, a folder of photos or a video.")
    if _is_campaign(given, _DRAWN_FRAMES):
        return given
    folder = given.parent / f"{given.name}{_SUFFIX}"
    if _is_free(folder):
        return _unstarted(given, folder)
    if not _is_campaign(folder):
        raise InputError(f"{folder}: is not a campaign, but has the name for one. Rename it, or {_elsewhere(given)}.")
    terminal.say(f"Going on with the campaign {folder}.")
    _add_new_photos(given, folder)
    return folder
