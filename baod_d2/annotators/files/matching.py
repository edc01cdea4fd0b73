"""Fitting what a tool exported to the campaign: which image each entry means, and which classes."""

from __future__ import annotations

import difflib
import functools
import math
import os
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from ...budget.knowledge import Classes, Renaming
from ...budget.ledger import EVALUATION, POOL
from ...campaign.classes import listed_names
from ...campaign.store import Store
from ...errors import InputError
from ...formats.annotations.geometry import fit_label
from ...formats.annotations.label_studio import SIZE_UNKNOWN
from ...formats.annotations.tags_csv import join_tags
from ...formats.annotations.task_lists import KEY_DIGITS, key_in_name
from ...formats.images.index import FileIndex, folders_of
from ...formats.images.reading import content_key, orientation_of
from ...formats.records import Entry, Image, Label, Problems, clean_name, folded, mark_of

_SHAPE_TOLERANCE = 0.03


@dataclass
class Returned:
    """An entry with the campaign's image, and its label in that image's pixels and the campaign's classes."""

    entry: Entry
    image: Image
    label: Label
    # How class names were translated, which a comparison with the order's suggestions must repeat.
    renaming: Renaming


def parse_class_map(pairs: Mapping[str, str | None] | Iterable[str] | None) -> dict[str, str]:
    """`old=new` renames a class, and `old=` ignores it. In a mapping, `None` ignores it."""
    if isinstance(pairs, Mapping):
        return {folded(old): clean_name(new or "") for old, new in pairs.items()}
    mapping = {}
    texts = [pairs] if isinstance(pairs, str) else pairs or ()
    # A text with one pair is taken whole, since a class may have a comma in its name.
    for pair in (
        pair for text in texts for pair in ([text.strip(",")] if text.count("=") == 1 else listed_names(text))
    ):
        old, equals, new = pair.partition("=")
        if not equals or not old.strip():
            raise InputError(f"{pair!r}: write OLD=NEW to rename a class, or OLD= to ignore it.")
        mapping[folded(old)] = clean_name(new)
    return mapping


class Matcher:
    def __init__(self, store: Store, class_map: Mapping[str, str]) -> None:
        self._images = {image.key: image for role in (POOL, EVALUATION) for image in store.ledger.images(role)}
        self._by_short_key = {key[:KEY_DIGITS]: key for key in self._images}
        self._key_of_path = {path: key for path, key, _ in store.ledger.files()}
        self._store, self._known = store, store.class_named()
        self._class_map, self._hinted = class_map, False
        self._renaming = Renaming({name: now for name in store.spellings if (now := self.class_of(name, "--map"))})
        self._covers: dict[Classes, Classes] = {}

    @functools.cached_property
    def _index(self) -> FileIndex:
        return FileIndex(self._key_of_path)

    def image(self, entry: Entry) -> Image:
        if isinstance(entry.key, str) and entry.key in self._images:
            return self._images[entry.key]
        if entry.path and os.path.isfile(entry.path) and (key := content_key(entry.path)) in self._images:
            return self._images[key]
        # A VOC file is named after its image, and more reliably than by its <filename>.
        names = [entry.source, entry.name] if entry.one_image_file else [entry.name]
        for name in names:
            if named := self._by_short_key.get(key_in_name(name) or ""):
                return self._images[named]
            paths = self._index.candidates(name)
            if len({self._key_of_path[path] for path in paths}) > 1 and name is names[0] and names[1:]:
                paths = FileIndex(paths).candidates(entry.name) or paths
            keys = {self._key_of_path[path] for path in paths}
            if len(keys) > 1:
                raise InputError(
                    f"{entry.source}: {name!r} could be any of {', '.join(paths[:5])}. Name its folder too."
                )
            if keys:
                return self._namesake(entry, self._images[keys.pop()], paths)
        advice = "Add it with `baod add --images`."
        raise InputError(
            f"{entry.source}: the campaign has no image {entry.name!r}.{self._similar(entry.name)} {advice}"
        )

    def _namesake(self, entry: Entry, image: Image, paths: list[str]) -> Image:
        """A name alone is weak evidence: refuse an image whose folder or shape says that another one is meant."""
        stated = folders_of(entry.name)[:1]
        elsewhere = stated and all(folders_of(path)[:1] != stated for path in paths)
        # In a campaign of one folder, another folder's name is usually only where the tool kept its copies.
        conflict = elsewhere and not entry.one_image_file and self._folder_count > 1
        if entry.size and entry.size != SIZE_UNKNOWN:
            shape = abs(math.log(entry.size[0] / entry.size[1])) - abs(math.log(image.width / image.height))
            conflict = conflict or abs(shape) > _SHAPE_TOLERANCE
        if conflict:
            raise InputError(
                f"{entry.source}: the campaign has no image {entry.name!r}. {paths[0]} has that name, but another "
                "folder or shape. Add the image with `baod add --images`, or correct the name."
            )
        return image

    @functools.cached_property
    def _folder_count(self) -> int:
        given = set(self._store.ledger.setting("given_evaluation"))
        return len({os.path.dirname(path) for path, key in self._key_of_path.items() if key not in given})

    def _similar(self, name: str) -> str:
        # Comparing with every name is slow, and one hint is enough to see what went wrong.
        if self._hinted:
            return ""
        self._hinted = True
        close = difflib.get_close_matches(os.path.basename(name), list(map(os.path.basename, self._key_of_path)))
        return f" The nearest names are {', '.join(close)}." if close else ""

    def class_of(self, name: str, source: str) -> str | None:
        """`None` for a class that is ignored, and for a mark."""
        mapped = self._class_map.get(folded(name), name)
        if not mapped or mark_of(mapped):
            return None
        if folded(mapped) not in self._known:
            adding = shlex.join(["baod", "set", str(self._store.folder), f"--add-class={join_tags([mapped])}"])
            raise InputError(
                f"{source}: {mapped!r} is not a class of this campaign ({join_tags(self._store.classes)}). Add it to "
                f"the --classes of `baod init`, or later with `{adding}`; or use "
                f"--map={shlex.quote(f'{name}=CLASS')} to rename it or --map={shlex.quote(f'{name}=')} to ignore it."
            )
        return self._known[folded(mapped)]

    def _covered(self, names: Classes, source: str) -> Classes:
        """A file's entries share one set, which is translated once."""
        if names not in self._covers:
            self._covers[names] = frozenset(filter(None, (self.class_of(name, source) for name in sorted(names))))
        return self._covers[names]

    def returned(self, entry: Entry, problems: Problems) -> Returned:
        assert entry.label
        image, named = self.image(entry), sorted(entry.label.tags)
        classes = {name: current for name in named if (current := self.class_of(name, entry.source))}
        covers = entry.label.covers and self._covered(entry.label.covers, entry.source)
        renamed = replace(replace(entry.label, covers=None).renamed(classes), covers=covers)
        # Tools without tags can still draw a box called "done" or "no_objects".
        confirmed = entry.confirmed or any(map(mark_of, entry.label.tags))
        entry = replace(entry, label=renamed, confirmed=confirmed)
        return Returned(entry, image, self.fitted(entry, image, problems), self._renaming)

    def fitted(self, entry: Entry, image: Image, problems: Problems) -> Label:
        """Return the entry's label in the pixels of the campaign's image."""
        other_size = entry.size not in (None, SIZE_UNKNOWN, (image.width, image.height)) and os.path.isfile(image.path)
        label = fit_label(entry, image, orientation_of(image.path) if other_size else 1, problems)
        assert label
        return label
