"""Draw the table of `sitting.py` as the README's picture: each way's mAP and objects on each set."""

import argparse
import csv
import statistics
from pathlib import Path

from matplotlib.figure import Figure

SETS = {
    "cards": "Playing cards",
    "chess": "Chess pieces",
    "bccd": "Blood cells",
    "hit_uav": "Thermal drone",
    "voc": "VOC2007",
}
# By way and minutes: the legend's words, and the colour.
WAYS = {
    ("baod", "10"): ("BAOD, 10 minutes", "#1f6fd0"),
    ("plain", "10"): ("Corrections on random images, 10 minutes", "#9cc3ef"),
    ("released", "20"): ("Without early help, 20 minutes", "#b8b8b8"),
}
PANELS = {"map": "The detector's mAP", "objects": "Objects labelled"}


def draw_panel(axes, rows, column):
    """Draw a bar for each set and way that has rows, as the mean of its seeds."""
    width = 0.84 / len(WAYS)
    for number, (way, (label, colour)) in enumerate(WAYS.items()):
        heights = {}
        for place, name in enumerate(SETS):
            runs = [row for row in rows if (row["set"], row["way"], row["minutes"]) == (name, *way)]
            if runs:
                heights[place + (number - 1) * width] = statistics.fmean(float(row[column]) for row in runs)
        if heights:
            bars = axes.bar([*heights], [*heights.values()], width, color=colour, label=label)
            axes.bar_label(bars, fmt="%.0f", fontsize=8)
    axes.set_title(PANELS[column], loc="left")
    axes.set_xticks(range(len(SETS)), [title.replace(" ", "\n") for title in SETS.values()])
    axes.set_yticks([])
    axes.margins(y=0.12)
    axes.spines[["top", "right", "left"]].set_visible(False)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path, help="a sittings.csv")
    parser.add_argument("picture", type=Path)
    options = parser.parse_args()
    with options.table.open(newline="") as file:
        rows = list(csv.DictReader(file))
    figure = Figure(figsize=(9, 3.2), dpi=140, layout="constrained")
    for axes, column in zip(figure.subplots(1, len(PANELS)), PANELS, strict=True):
        draw_panel(axes, rows, column)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=len(WAYS), frameon=False)
    figure.suptitle("One sitting of a simulated annotator, from no labels", fontweight="bold")
    figure.savefig(options.picture)


if __name__ == "__main__":
    main()
