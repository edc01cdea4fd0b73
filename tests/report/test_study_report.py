import base64
import html
import re

import numpy as np
import pytest
from scipy import integrate, stats

from baod_d2.errors import InputError
from baod_d2.report.study_report import figures, write_study_report
from baod_d2.report.study_statistics import average_between, budget_to_reach, series_of
from baod_d2.report.study_summaries import _PAPER_MARGINS
from baod_d2.report.study_table import add_rows, read_study
from helpers import read_csv, shared

RS = [[50.0, 60.0, 66.0], [54.0, 61.0, 69.0], [47.0, 58.0, 67.0]]
OPT_US = [[50.0, 63.5, 68.0], [54.0, 63.0, 72.5], [47.0, 62.0, 67.5]]


def add(folder, method, curves, ratio="high", tagged=0):
    common = {"method": method, "cost_ratio": ratio, "fingerprint": "h1", "tagged_images": tagged}
    rounds = [(seed, number, score) for seed, curve in enumerate(curves) for number, score in enumerate(curve, 1)]
    add_rows(
        folder,
        [
            common | {"seed": seed, "round": n, "budget_percent": 10 * n, "spent_seconds": 7200 * n, "map": score}
            for seed, n, score in rounds
        ],
    )


@pytest.fixture
def study(tmp_path):
    add(tmp_path, "rs", RS)
    add(tmp_path, "opt_us", OPT_US, tagged=9)
    add(tmp_path, "opt_us", [[50.0, 59.0, 64.0]], "low", tagged=9)
    return tmp_path


def numbers(folder, table, columns, **where):
    [row] = [row for row in read_csv(folder / f"tables/{table}.csv") if where.items() <= row.items()]
    return [float(row[column]) if row[column] else None for column in columns.split()]


def test_the_tables_agree_with_scipy(study):
    write_study_report(study, "rs", [64])
    ours, theirs, high = np.array(OPT_US), np.array(RS), {"method": "opt_us", "cost_ratio": "high"}
    assert numbers(study, "map", "seeds mean sd", **high, budget_percent="20") == pytest.approx(
        [3, ours[:, 1].mean(), ours[:, 1].std(ddof=1)]
    )
    for budget, columns in (("30", [2]), ("mean", [1, 2])):
        paired = stats.ttest_rel(ours[:, columns].mean(axis=1), theirs[:, columns].mean(axis=1))
        found = numbers(study, "margins", "low high", **high, budget_percent=budget)
        assert found == pytest.approx(paired.confidence_interval(0.9))
    areas = integrate.trapezoid(ours, [10, 20, 30]) / 20
    assert numbers(study, "ranges", "mean sd", **high) == pytest.approx([areas.mean(), areas.std(ddof=1)])
    [budget, hours] = numbers(study, "budget_needed", "budget_percent hours", **high)
    assert np.interp(budget, [10, 20, 30], ours.mean(axis=0)) == pytest.approx(64)
    assert hours == pytest.approx(budget / 5)
    assert "| opt_us | yes | high | +3.2 / +4.7 | +2.0 / +4.6 |" in (study / "tables.md").read_text()


def test_only_a_baseline_without_tags_serves_other_prices(study):
    write_study_report(study, "rs", [])
    assert numbers(study, "margins", "mean low", cost_ratio="low", budget_percent="30") == [-2, None]
    add(study, "hybrid", RS, tagged=5)
    write_study_report(study, "hybrid", [])
    assert {row["cost_ratio"] for row in read_csv(study / "tables/margins.csv")} == {"high"}
    write_study_report(study, "absent", [])
    assert not (study / "tables/margins.csv").exists()


def test_ranges_and_targets_between_and_beyond_the_points():
    curve = {10: 50, 20: 70, 40: 60, 50: 80}
    assert average_between(curve, 15, 30) == pytest.approx((5 * 65 + 10 * 67.5) / 15)
    assert average_between(curve, 5, 30) is average_between({10: 50}, 10, 10) is None
    assert [budget_to_reach(curve, target) for target in (40, 65, 75, 81)] == [10, 17.5, 47.5, None]


def test_every_series_is_drawn_beside_the_baseline(study):
    add(study, "mine", [[50, 61, 70, 75]])
    drawn = dict(figures(series_of(read_study(study)), "rs"))
    assert [list(lines) for lines in drawn.values()] == [["rs", "opt_us"], ["rs", "opt_us"], ["rs", "mine"]]
    assert drawn["Figure 2, right: cheap boxes"]["opt_us"] == [(10, 50), (20, 59), (30, 64)]


def test_a_methods_name_stays_text(study):
    name = r"=<b>$\x$|[a](b)"
    add(study, name, RS)
    page = write_study_report(study, "rs", []).read_text()
    assert "<b>" not in page and "&lt;b&gt;" in page
    assert r"| =\<b\>\$\\x\$\|[a]\(b) | no |" in (study / "tables.md").read_text()
    assert f"'{name}" in {row["method"] for row in read_csv(study / "tables/map.csv")}
    assert name in html.unescape(base64.b64decode(re.findall(r'base64,([^"]+)', page)[-1]).decode())


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace(",", ";").replace(".", ","),
        lambda text: "Our study\n\n" + text.replace("\n", "\n,,\n", 3),
        lambda text: text.replace("method,seed,cost_ratio", "Method, Seed, Cost ratio"),
        lambda text: text + text,
    ],
)
def test_the_table_survives_a_spreadsheet(study, resave):
    clean = read_study(study)
    (study / "study.csv").write_text(resave((study / "study.csv").read_text()), encoding="utf-8")
    assert read_study(study) == clean


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("63.5", "high", "'high' under map is not a number"),
        ("14400", '"14,400"', "separates thousands"),
        ("63.5", "", "has no map"),
        (",map,", ",score,", "column headed 'map'"),
        ("h1,1\n", "h1,2\n", "version"),
        ("opt_us,1,", "opt_us,0,", "second result for round 1"),
    ],
)
def test_a_damaged_table_is_refused(study, old, new, cause):
    (study / "study.csv").write_text((study / "study.csv").read_text().replace(old, new))
    with pytest.raises(InputError, match=cause):
        read_study(study)


def test_the_papers_margins_follow_from_its_table():
    table = read_csv(shared("paper/table1.csv"))

    def published(method, hybrid, ratio):
        rows = [row for row in table if (row["method"], row["hybrid"], row["cost_ratio"]) == (method, hybrid, ratio)]
        return np.interp([20.77, 30.75], *np.array([(row["budget_percent"], row["map"]) for row in rows], float).T)

    for (method, ratio), quoted in _PAPER_MARGINS.items():
        name = method.removesuffix("_hybrid").upper().replace("_", "-")
        name = "OPT" if name == "OPT-US" and ratio != "high" else name
        own = published(name, "no" if method in ("us", "sus", "lal") else "yes", ratio)
        assert quoted == pytest.approx(100 * (own - published("RS", "no", "high")), abs=0.051), (method, ratio)
