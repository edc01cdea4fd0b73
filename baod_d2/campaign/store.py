"""A campaign's folder and its open ledger."""

from __future__ import annotations

import functools
import json
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from yacs.config import CfgNode

from ..budget import Costs
from ..budget.ledger import Ledger
from ..budget.prices import Prices, learn_prices
from ..budget.work import work_in
from ..errors import InputError
from ..files import require_version
from ..formats.records import folded
from ..guards import sole_writer
from ..report.results import LEDGER_FILE
from ..settings.plain import plain_config
from .state import State

FORMAT_VERSION = 1
ORDERS, FRAMES = "orders", "frames"
_SECONDS_TO_WAIT_FOR_A_WRITER = 2
# Returns the Unix time. A benchmark or a test may give a virtual one.
Clock = Callable[[], float]


@functools.lru_cache(maxsize=4)
def _parsed_settings(stored: str) -> CfgNode:
    cfg = plain_config(json.loads(stored))
    cfg.freeze()
    return cfg


class Store:
    """A campaign's or a simulation's folder, with its open ledger. Threads that share one hold its `turn`."""

    def __init__(self, folder: Path, ledger: Ledger, clock: Clock | None = None) -> None:
        self.folder = folder
        self.ledger = ledger
        self.clock = clock or time.time
        self.turn = threading.RLock()
        self._state = State(self)

    @classmethod
    @contextmanager
    def open(cls, location: str | os.PathLike[str], clock: Clock | None = None) -> Iterator[Store]:
        """Open a campaign, or raise `InputError`."""
        folder = Path(os.path.abspath(os.path.expanduser(location)))
        if not (folder / LEDGER_FILE).is_file():
            raise InputError(f"{folder}: is not a campaign. Start one with `baod init`.")
        with Ledger(folder / LEDGER_FILE) as ledger:
            if (version := ledger.setting("campaign")) is None:
                raise InputError(f"{folder}: holds a simulation, not a campaign. Its results are in report.html.")
            require_version(folder, version, FORMAT_VERSION)
            yield cls(folder, ledger, clock)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Let one command write at a time, and keep all of its changes or none."""
        with sole_writer(self.folder, "writing", _SECONDS_TO_WAIT_FOR_A_WRITER), self.ledger.transaction():
            self.end_overdue_leases()
            yield

    @contextmanager
    def reading(self) -> Iterator[State]:
        """Take a turn among threads, and yield the state."""
        with self.turn, self.ledger.snapshot():
            yield self.state

    def end_overdue_leases(self, but_of: str | None = None) -> None:
        """Give up the open questions of the leases whose time is over. The caller holds a transaction."""
        for lease in self.ledger.open_leases():
            if lease.ends < self.clock() and lease.annotator != but_of:
                for question in self.ledger.open_questions(lease.number):
                    self.ledger.cancel(question)

    @property
    def state(self) -> State:
        """What is known, spent and reserved, up to the last event."""
        self._state.update()
        return self._state

    @property
    def classes(self) -> list[str]:
        return list(self.ledger.setting("classes"))

    @property
    def spellings(self) -> dict[str, str]:
        """Every name that a class has had, also a removed class, with what it is called now."""
        return dict(self.ledger.setting("spellings"))

    def class_named(self) -> dict[str, str]:
        """Return `spellings` with folded keys, for looking up a name as someone has typed it."""
        return {folded(name): current for name, current in self.spellings.items()}

    @property
    def settings(self) -> CfgNode:
        """BAOD's own keys and the seed, as the user has set them."""
        return _parsed_settings(json.dumps(self.ledger.setting("config")))

    @property
    def config(self) -> CfgNode:
        """The settings, with the prices that orders are planned with."""
        cfg = self.settings.clone()
        cfg.defrost()
        cfg.BAOD.COST.update(self.costs.as_settings())
        return cfg

    @property
    def assumed_costs(self) -> Costs:
        return Costs.from_settings(self.settings.BAOD.COST, len(self.classes))

    @property
    def prices(self) -> Prices:
        """The prices that follow from the timings since the user last set the prices."""
        return learn_prices(work_in(self.ledger), self.assumed_costs, self.ledger.setting("costs_set_at"))

    @property
    def costs(self) -> Costs:
        return self.prices.planned

    def set_target(self, target: float) -> str:
        """Set the mAP that `status` forecasts the hours to, or remove it with 0. Returns what was done."""
        if isinstance(target, bool) or not isinstance(target, (int, float)) or not (target == 0 or 1 < target < 100):
            raise InputError(f"The target is an mAP above 1 and below 100, such as 80, or 0 for none; not {target!r}.")
        self.ledger.set("target", float(target) or None)
        return f"`baod status` says how far it is to an mAP of {target:g}." if target else "There is no target now."

    def confirmed(self) -> frozenset[str]:
        """Return the images whose label someone has saved unchanged, and nobody has changed since."""
        versions = self.state.labels.versions
        return frozenset(key for key, number in self.ledger.confirmations() if versions.get(key) == number)

    def order_folder(self, number: int) -> Path:
        return self.folder / ORDERS / f"{number:03d}"
