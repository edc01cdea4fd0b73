"""A campaign's folder and its open ledger."""

from __future__ import annotations

import os
from collections.abc import Iterator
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

FORMAT_VERSION = 1
ORDERS, FRAMES = "orders", "frames"
_SECONDS_TO_WAIT_FOR_A_WRITER = 2


class Store:
    def __init__(self, folder: Path, ledger: Ledger) -> None:
        self.folder, self.ledger = folder, ledger

    @classmethod
    @contextmanager
    def open(cls, location: str | os.PathLike[str]) -> Iterator[Store]:
        folder = Path(os.path.abspath(os.path.expanduser(location)))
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
        with sole_writer(self.folder, "writing", _SECONDS_TO_WAIT_FOR_A_WRITER), self.ledger.transaction():
            # A server that was killed has left its leases open.
            self.ledger.end_leases()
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

    @property
    def config(self) -> CfgNode:
        """BAOD's own keys and the seed, with the prices that orders are planned with."""
        cfg = plain_config(self.ledger.setting("config"))
        cfg.BAOD.COST.update(self.costs.as_settings())
        return cfg

    @property
    def left_seconds(self) -> float:
        """Negative after an overrun."""
        return round(self.ledger.setting("budget") - self.ledger.spent_seconds() - self.ledger.ordered_seconds(), 6)

    @property
    def assumed_costs(self) -> Costs:
        return Costs.from_settings(plain_config(self.ledger.setting("config")).BAOD.COST, len(self.classes))

    @property
    def prices(self) -> Prices:
        """From the timings since the user last set the prices."""
        return learn_prices(work_in(self.ledger), self.assumed_costs, self.ledger.setting("costs_set_at"))

    @property
    def costs(self) -> Costs:
        return self.prices.planned

    def set_target(self, target: float) -> str:
        """Returns what was done. 0 removes the target."""
        if isinstance(target, bool) or not isinstance(target, (int, float)) or not (target == 0 or 1 < target < 100):
            raise InputError(f"The target is an mAP above 1 and below 100, such as 80, or 0 for none; not {target!r}.")
        self.ledger.set("target", float(target) or None)
        return f"`baod status` says how far it is to an mAP of {target:g}." if target else "There is no target now."

    def order_folder(self, number: int) -> Path:
        return self.folder / ORDERS / f"{number:03d}"
