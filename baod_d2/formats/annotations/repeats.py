"""An image that one source lists more than once."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable

from ..records import Entry, Label, Problems, same_label


def detail(label: Label | None) -> int:
    """Boxes say more than tags, tags more than "empty", which exports also write for an image that nobody opened."""
    return 0 if label is None else 3 if label.boxes else 2 if label.tags else 1


def _rank(entry: Entry) -> tuple[float, float]:
    # A label that cannot be used still shows that the image is not empty.
    return 1.5 if entry.withheld else detail(entry.label), entry.edited or 0


def without_repeats(entries: Iterable[Entry], identity: Callable[[Entry], Hashable], problems: Problems) -> list[Entry]:
    """One entry for each image: the later one, unless it says less."""
    chosen: dict[Hashable, Entry] = {}
    for entry in entries:
        earlier = chosen.setdefault(image := identity(entry), entry)
        if earlier is entry:
            continue
        later = _rank(entry) >= _rank(earlier)
        chosen[image] = entry if later else earlier
        if earlier.label and entry.label and not same_label(earlier.label, entry.label):
            problems.warnings.append(
                f"{entry.source}: lists {entry.name} twice, with labels that disagree; "
                f"the {'second' if later else 'first'} is used"
            )
    return list(chosen.values())
