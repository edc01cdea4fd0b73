"""A study's `report.html`, and its tables as CSV and Markdown."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..budget.costs import PRICE_LISTS
from ..budget.ledger import Ledger
from ..files import write_text
from ..formats.tables import write_csv
from .pictures import Thumbnail, curve
from .results import LEDGER_FILE, read_results
from .run_report import mined_gallery, order_galleries
from .study_statistics import Series, baseline_at, series_of
from .study_summaries import Summary, summarise
from .study_table import CellKey, cell_of, read_study
from .templating import render

BUDGET_AXIS = "budget, in percent of the cost of boxing the whole pool"
_PAPER_FIGURES = {
    "Figure 1, left: choosing which images to box": ("rs", "us", "sus", "lal"),
    "Figure 1, right: with and without tags": ("rs", "us", "rs_hybrid", "us_hybrid"),
    "Figure 2, left: dividing the budget": ("rs", "us", "rs_hybrid", "opt_us", "opt_lal", "rl"),
}
_MOST_GALLERIES = 12
_PICTURES_IN_A_ROW = 5

Lines = dict[str, list[tuple[float, float]]]


def _lines(shown: Sequence[Series]) -> Lines:
    """A line that goes on alone is cut, or it would squeeze the comparison into a corner."""
    end = sorted(max(series.means()) for series in shown)[-2:][0]
    lines = {series.method: [point for point in series.means().items() if point[0] <= end] for series in shown}
    return {name: points for name, points in lines.items() if points}


def figures(study: Sequence[Series], baseline: str) -> Iterator[tuple[str, Lines]]:
    """The paper's panels, then every series that is in none of them, beside the baseline."""
    left = list(study)
    for title, methods in _PAPER_FIGURES.items():
        shown = [series for series in study if series.cost_ratio == "high" and series.method in methods]
        if len(shown) > 1:
            left = [series for series in left if series not in shown]
            yield title, _lines(shown)
    for ratio in dict.fromkeys(series.cost_ratio for series in left):
        shown = [series for series in left if series.cost_ratio == ratio]
        if (reference := baseline_at(ratio, baseline, study)) and reference not in shown:
            shown.insert(0, reference)
        title = f"{'Price list' if ratio.startswith(PRICE_LISTS) else 'Cost ratio'}: {ratio}"
        yield "Figure 2, right: cheap boxes" if ratio == "low" else title, _lines(shown)


def _gallery(run: Path) -> dict[str, list[Thumbnail]]:
    """Each row is from the last round that has such images."""
    rows: dict[str, list[Thumbnail]] = {}
    with Ledger(run / LEDGER_FILE) as ledger:
        for result in read_results(run)[-3:]:
            found = order_galleries(ledger, result["round"]) | mined_gallery(ledger, result)
            rows |= {title: pictures[:_PICTURES_IN_A_ROW] for title, pictures in found.items() if pictures}
    return rows


def _galleries(folder: Path, study: Sequence[Series]) -> dict[str, dict[str, list[Thumbnail]]]:
    """One run of each method, the hybrid ones first. A study resumed from its table alone has no runs to show."""
    runs: dict[str, CellKey] = {}
    for series in sorted(study, key=lambda series: not series.hybrid):
        for cell in map(cell_of, series.rows):
            if (cell.folder_in(folder) / LEDGER_FILE).is_file():
                runs.setdefault(series.method, cell)
    return {str(cell): _gallery(cell.folder_in(folder)) for cell in list(runs.values())[:_MOST_GALLERIES]}


def _as_markdown_text(text: str) -> str:
    # An underscore inside a word is no emphasis, and a bracket makes a link only with a second pair after it.
    return re.sub(r"[\\`*<>|&~$]|(?<![^\W_])_|_(?![^\W_])|(?<=\])[(\[]", r"\\\g<0>", " ".join(text.split()))


def markdown(summary: Summary) -> str:
    header, *body = ([_as_markdown_text(cell) for cell in line] for line in summary.grid())
    table = "".join(f"| {' | '.join(line)} |\n" for line in (header, ["---"] * len(header), *body))
    return f"## {_as_markdown_text(summary.title)}\n\n{summary.note}\n\n{table}"


def write_study_report(folder: Path, baseline: str, targets: Sequence[float], more: Sequence[Summary] = ()) -> Path:
    study = series_of(read_study(folder))
    (folder / "tables").mkdir(exist_ok=True)
    summaries = []
    for summary in (*summarise(study, baseline, targets), *more):
        path = folder / "tables" / f"{summary.name}.csv"
        if summary.rows:
            summaries.append(summary)
            write_csv(path, list(summary.rows[0]), summary.rows)
        else:
            path.unlink(missing_ok=True)
    write_text(folder / "tables.md", "\n".join(map(markdown, summaries)))
    page = render(
        "study.html",
        name=folder.absolute().name,
        summaries=summaries,
        figures={title: curve(lines, BUDGET_AXIS) for title, lines in figures(study, baseline)},
        galleries=_galleries(folder, study),
    )
    write_text(folder / "report.html", page)
    return folder / "report.html"
