"""Eq. 1 as a PuLP program, solved by HiGHS."""

from __future__ import annotations

import highspy
import numpy as np
import pulp

from .offer import NOTHING, Floats, Indices


class Program:
    """How many images of each group get each action. A group is `sizes[g]` images with column g's values and prices."""

    def __init__(self, values: Floats, sizes: Indices, prices: Floats, low: float, high: float) -> None:
        actions = len(values) - 1
        self._shape = (actions, len(sizes))
        self._problem = problem = pulp.LpProblem("allocation", pulp.LpMinimize)
        on_sale = np.isfinite(values[:NOTHING])
        self._amounts = {
            (action, group): problem.add_variable(f"x{action}_{group}", 0, float(sizes[group]))
            for action, group in np.argwhere(on_sale).tolist()
        }
        # Only the counts of each action at each price are integer: once they are fixed, what is left is a
        # transportation problem, whose vertices are integral. Branching on every image does not finish on thousands.
        kinds = [(action, price) for action in range(actions) for price in np.unique(prices[action]).tolist()]
        self._counts = [problem.add_variable(f"count{kind}", 0, cat=pulp.LpInteger) for kind in range(len(kinds))]
        # HiGHS's tolerances are absolute, so the objective must not depend on the unit of the values.
        self._scale = 1e3 / (np.abs(values[np.isfinite(values)]).max(initial=0) or 1)
        problem += pulp.lpSum(-float(values[cell] * self._scale) * amount for cell, amount in self._amounts.items())
        for (action, price), count in zip(kinds, self._counts, strict=True):
            groups = np.flatnonzero(on_sale[action] & (prices[action] == price)).tolist()
            problem += pulp.lpSum(self._amounts[action, group] for group in groups) == count
        for group in np.flatnonzero(on_sale.sum(axis=0) > 1).tolist():
            rivals = np.flatnonzero(on_sale[:, group]).tolist()
            problem += pulp.lpSum(self._amounts[action, group] for action in rivals) <= float(sizes[group])
        cost = pulp.lpDot([price for _, price in kinds], self._counts)
        problem += cost <= float(high)
        problem += cost >= float(low)

    def relaxed(self) -> Floats | None:
        """(actions, G) fractional amounts, or `None` if the budget cannot be met."""
        return self._solve(integer=False)

    def exact(self) -> Indices | None:
        """(actions, G) whole amounts, proven optimal, or `None` if the budget cannot be met."""
        amounts = self._solve(integer=True)
        if amounts is not None and np.abs(amounts - amounts.round()).max(initial=0) > 1e-6:
            # Among ties, HiGHS's heuristics may stop between two vertices; the simplex method cannot.
            for count in self._counts:
                count.lowBound = count.upBound = round(count.value())
            amounts = self._solve(integer=False)
        return None if amounts is None else amounts.round().astype(np.intp)

    def _solve(self, integer: bool) -> Floats | None:
        precise = {"mip_feasibility_tolerance": 1e-9, "primal_feasibility_tolerance": 1e-9}
        self._problem.solve(pulp.HiGHS(mip=integer, msg=False, gapRel=0, gapAbs=0, **precise))
        status = self._problem.solverModel.getModelStatus()
        if status == highspy.HighsModelStatus.kInfeasible:
            return None
        if status != highspy.HighsModelStatus.kOptimal:
            raise RuntimeError(f"HiGHS stopped without proving an optimum: {status}")
        amounts = np.zeros(self._shape)
        for cell, amount in self._amounts.items():
            amounts[cell] = amount.value()
        return amounts
