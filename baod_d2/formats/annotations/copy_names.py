"""The names of the image copies that BAOD hands out, which say what they are copies of."""

from __future__ import annotations

import re
from pathlib import Path

from ..images.index import stem_of
from ..records import Image

KEY_DIGITS = 12
# After the key, CVAT adds `_1` to a repeated name, Roboflow `_jpg.rf.` and a hash, and a file manager ` (1)`, ` 2` or
# ` - Copy`. Any other word may mean another picture, as in `_flipped`.
_ADDED_BY_TOOLS = r"(?:[_ ]\d+| ?\(\d+\)|_[a-z]+\.rf\.[0-9a-z]+|[-_ (]{1,3}[ck]opi?[aey]\)?)*"
_HANDED_OUT = re.compile(rf"(?:-order(?P<order>\d{{1,9}}))?-(?P<key>[0-9a-f]{{{KEY_DIGITS}}}){_ADDED_BY_TOOLS}$")


def readable_stem(path: str) -> str:
    readable = re.sub(r"[^A-Za-z0-9_]+", "_", Path(path).stem).strip("_")[:60] or "image"
    # An upload prefix ends in a hyphen, after which a file called "order3" would seem to name an order.
    return f"{readable}_" if re.fullmatch(r"order\d+", readable, re.IGNORECASE) else readable


def unique_stem(image: Image, order: int | None = None) -> str:
    """Recognisable to people, safe in any tool, and carrying the image's key through formats that have no ids.

    With `order`, it also tells this copy from those that earlier orders handed out.
    """
    return f"{readable_stem(image.path)}{'' if order is None else f'-order{order}'}-{image.key[:KEY_DIGITS]}"


def key_in_name(name: str) -> str | None:
    """The start of the key in a name that `unique_stem` made, whatever a tool has added to it."""
    match = _HANDED_OUT.search(stem_of(name))
    return match["key"] if match else None


def stem_before_key(name: str) -> str | None:
    """The `readable_stem`, in lower case, of a name that `unique_stem` made."""
    match = _HANDED_OUT.search(stem := stem_of(name))
    return stem[: match.start()] if match else None


def order_in_name(name: str) -> int | None:
    """The order in a name that `unique_stem` made with one, whatever a tool has added to it."""
    match = _HANDED_OUT.search(stem_of(name))
    return int(match["order"]) if match and match["order"] else None
