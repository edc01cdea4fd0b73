"""A campaign's classes: naming, adding, removing and renaming them."""

from __future__ import annotations

import csv
import unicodedata
from collections.abc import Iterable, Mapping

from ..errors import InputError
from ..formats.limits import MAX_CLASSES, require_at_most
from ..formats.records import clean_name, folded, mark_of
from .store import Store

Names = str | Iterable[str]
# The most characters that an answer from the page can give a class.
LONGEST_CLASS_NAME = 500


def is_visible(name: str) -> bool:
    """Return whether a name has no invisible characters, but for the joiners that Persian and other scripts need."""
    shown = name.replace("\u200c", "").replace("\u200d", "")
    return bool(shown.strip()) and not any(unicodedata.category(one).startswith("C") for one in shown)


def listed_names(names: Names) -> list[str]:
    """Return clean names. One text lists them with commas or semicolons, and double quotes around any that has one."""
    if isinstance(names, str):
        parts = names.split('"')
        parts[::2] = (part.replace(";", ",") for part in parts[::2])
        names = next(csv.reader([" ".join('"'.join(parts).split())], skipinitialspace=True))
    return [clean_name(name) for name in names if name.strip()]


def checked_classes(listed: Names) -> list[str]:
    """Return the names in order, or raise `InputError` for one that cannot be a class."""
    names = listed_names(listed)
    require_at_most("--classes", len(names), MAX_CLASSES, "classes")
    if not names or len(set(map(folded, names))) < len(names):
        raise InputError(f"--classes {listed!r}: name each class once, with commas between them, such as cat,dog.")
    for name in names:
        if mark_of(name) or not is_visible(name) or name.startswith("$") or "|" in name or "=" in name[1:]:
            raise InputError(f"{name!r} cannot be a class: done, no_objects, a leading $, | and = mean other things.")
    return sorted(names, key=folded)


def _existing(store: Store, name: str, option: str) -> str:
    if (current := store.class_named().get(folded(name))) not in store.classes:
        raise InputError(f"{option}: {name!r} is not a class of this campaign ({', '.join(store.classes)}).")
    return str(current)


def rename_classes(store: Store, renames: Mapping[str, str]) -> list[str]:
    """Rename classes, and return what was done. The caller is `writing()`."""
    done = []
    for typed, wanted in renames.items():
        old, [new] = _existing(store, typed, "--rename"), checked_classes([wanted])
        if store.class_named().get(folded(new), old) != old:
            raise InputError(f"--rename: {new!r} is, or was, the name of another class. Choose a new name.")
        spellings = {name: new if current == old else current for name, current in store.spellings.items()}
        store.ledger.set("spellings", spellings | {new: new})
        store.ledger.set("classes", sorted((new if name == old else name for name in store.classes), key=folded))
        done.append(f"Renamed {old} to {new}.")
    return done


def change_classes(store: Store, listed: Names | None, add: Names, remove: Names) -> tuple[list[str], list[str]]:
    """Set, add and remove classes. Returns what was done, and warnings. The caller is `writing()`."""
    before, spellings, named = set(store.classes), store.spellings, store.class_named()
    classes = set() if listed is not None else set(before)
    for name in (name for names in (listed, add) if names for name in checked_classes(names)):
        current = named.setdefault(folded(name), name)
        if folded(current) != folded(name):
            raise InputError(f"{name!r} has been renamed to {current!r}. Use that name.")
        classes.add(current)
        spellings.setdefault(current, current)
    classes -= {_existing(store, name, "--remove-class") for name in listed_names(remove)}
    if not classes:
        raise InputError("That would leave the campaign without classes.")
    require_at_most(store.folder, len(classes), MAX_CLASSES, "classes")
    store.ledger.set("classes", sorted(classes, key=folded))
    store.ledger.set("spellings", spellings)
    done, warnings = [], []
    if added := ", ".join(sorted(classes - before)):
        done.append(f"Added {added}. Later orders can ask for that on images that are labelled already.")
        if store.ledger.setting("given_evaluation"):
            warnings.append(f"to score {added}, bring evaluation labels that cover it with `baod add --val`")
    if removed := ", ".join(sorted(before - classes)):
        done.append(f"Removed {removed}. The labels are kept, and `baod set --add-class` brings them back.")
        store.ledger.cancel_if_answered(store.ledger.open_questions())
    return done, warnings


def with_remembered_map(store: Store, class_map: Mapping[str, str]) -> dict[str, str]:
    """Return and keep the map of earlier commands, with this one's on top. The caller is `writing()`.

    What is said of a class of the campaign holds for one command, since the next file may really mean that class.
    """
    whole, named = {**(store.ledger.setting("class_map") or {}), **class_map}, store.class_named()
    foreign = {old: new for old, new in whole.items() if old not in named}
    store.ledger.set("class_map", foreign)
    return foreign | dict(class_map)
