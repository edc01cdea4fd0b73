"""Comparing today's outcome with the release's."""

import json
import math
import re

from released.workspace import RECORDS

# Seconds, settings and labels are plain arithmetic.
EXACT = {"rel_tol": 1e-9, "abs_tol": 1e-6}
# What comes out of a network varies in its last bits, and training compounds that.
TRAINED = {"rel_tol": 0.01, "abs_tol": 0.001}
_FROM_A_NETWORK = re.compile(r"/(value|score|bbox|area|map|coco_ap\d*|mined_precision|mined_recall)(/|$)")


def recorded(name):
    return json.loads((RECORDS / f"{name}.json").read_text())


def differences(released, today, trained=False, where=""):
    """Each value of `released` that `today` lacks or has changed. A mapping may have gained keys."""
    if isinstance(released, dict) and isinstance(today, dict):
        lost = [f"{where}/{key} is gone" for key in released if key not in today]
        pairs = [(key, value, today[key]) for key, value in released.items() if key in today]
    elif isinstance(released, list) and isinstance(today, list):
        lost = [] if len(released) == len(today) else [f"{where} had {len(released)} items, and has {len(today)}"]
        pairs = list(zip(range(len(released)), released, today, strict=False))
    else:
        numbers = {type(released), type(today)} <= {int, float}
        tolerance = TRAINED if trained and _FROM_A_NETWORK.search(where) else EXACT
        same = math.isclose(released, today, **tolerance) if numbers else released == today
        return [] if same else [f"{where} was {released!r}, and is {today!r}"]
    return lost + [line for key, old, new in pairs for line in differences(old, new, trained, f"{where}/{key}")]


def assert_kept(released, today, trained=False):
    found = differences(released, today, trained)
    assert not found, "\n".join(found[:20])
