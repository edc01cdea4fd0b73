import hashlib
from pathlib import Path

import pytest

from annotators import TOOLS, true_boxes, truth_for
from baod_d2.budget.ledger import Ledger
from baod_d2.cli import main
from helpers import read_csv, same_weights, shared, words


def digest(folder):
    return {path: hashlib.sha256(path.read_bytes()).digest() for path in folder.rglob("*") if path.is_file()}


def as_tuples(label):
    return sorted((box.name, *(round(value, 3) for value in box.corners)) for box in label.boxes)


@pytest.mark.parametrize("tool", TOOLS)
def test_a_campaign_on_playing_cards(player, tool):
    cards = shared("data/playing_cards/train")
    untouched, player.tool = digest(cards), tool
    assert "for evaluation" in player.init(cards, classes="ace,king,queen,jack,ten,nine", budget="1h")

    first = player.next("10m")
    rows, answers = read_csv(first / "order.csv"), truth_for(first)
    assert len(rows) == 17 and player.status()["ordered_seconds"] == 17 * 34.5
    assert "still open" in player.run("next") and player.status()["ordered_seconds"] == 17 * 34.5

    # Part of the order comes back; then the rest, but for one skipped image.
    names = list(answers)
    part = player.work(first / "box", {name: answers[name] for name in names[:5]})
    for _ in range(2):
        player.run("ingest", part)
        assert player.status()["spent_seconds"] == 5 * 34.5
    original = player.work(first / "box", {name: answers[name] for name in names[:-1]})
    player.run("ingest", original)
    status = player.status()
    assert (status["boxed_images"], status["spent_seconds"], status["ordered_seconds"]) == (16, 16 * 34.5, 34.5)
    labels = player.labels()
    assert Path(rows[-1]["image"]).name not in labels
    for row in rows[:-1]:
        assert as_tuples(labels[Path(row["image"]).name]) == sorted(true_boxes(row["image"]))

    # A correction is free, and the older export does not undo it.
    player.run("ingest", player.work(first / "box", {names[0]: [("ace", 5, 6, 70, 80)]}))
    assert "keeps its label" in player.run("ingest", original)
    assert as_tuples(player.labels()[Path(rows[0]["image"]).name]) == [("ace", 5, 6, 70, 80)]
    player.run("cancel")
    assert (player.status()["spent_seconds"], player.status()["ordered_seconds"]) == (16 * 34.5, 0)

    # The second order has tags and suggestions. Untouched, it charges nothing.
    second = player.next("7m", "--split", "2")
    assert sorted(path.name for path in second.iterdir()) == ["box-1", "box-2", "order.csv", "tag-1", "tag-2"]
    with Ledger(player.folder / "ledger.sqlite") as ledger:
        assert any(item.suggested for item in ledger.order(2))
    player.run("ingest", second)
    player.run("ingest")
    assert player.status()["spent_seconds"] == 16 * 34.5
    player.finish(second)
    ordered, status = read_csv(second / "order.csv"), player.status()
    assert status["spent_seconds"] == pytest.approx(16 * 34.5 + sum(float(row["seconds"]) for row in ordered))
    assert (status["ordered_seconds"], status["tagged_images"]) == (0, sum(row["action"] == "tag" for row in ordered))

    player.run("train")
    assert int(read_csv(player.folder / "rounds.csv")[1]["mined_boxes"]) > 0
    assert "too few examples" in player.run("status")
    assert "Order 2: examples" in (player.folder / "report.html").read_text()
    assert digest(cards) == untouched


def test_a_campaign_places_the_orders_of_a_simulation(started, small_settings, tmp_path):
    run = tmp_path / "simulation"
    assert main(["simulate", "--config-file", "baod_tags.yaml", *words(small_settings | {"OUTPUT_DIR": run})]) == 0
    for percent in (20, 37, 54):
        started.finish(started.next(f"{percent / 100 * 40 * 34.5 - started.status()['spent_seconds']}s"))
    with Ledger(run / "ledger.sqlite") as simulated, Ledger(started.folder / "ledger.sqlite") as real:
        for number in (1, 2, 3):
            first, second = (
                [(item.image, item.action) for item in ledger.order(number)] for ledger in (simulated, real)
            )
            assert first == second and first
    assert same_weights(run / "rounds/002/model.pth", started.folder / "rounds/002/model.pth")
