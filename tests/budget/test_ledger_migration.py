import json
import os
import sqlite3
from contextlib import closing

import pytest

from baod_d2 import InputError
from baod_d2.budget import Box
from baod_d2.budget.ledger import EVALUATION, POOL, Ledger
from released.workspace import extract


@pytest.fixture
def released(tmp_path):
    extract(tmp_path, "campaign")
    return tmp_path / "campaign/ledger.sqlite"


def test_each_image_keeps_its_last_label_its_timings_and_its_suggestions(released):
    with closing(sqlite3.connect(released)) as database:
        events = database.execute("SELECT image, kind, label, details FROM events ORDER BY id").fetchall()
        waiting = [row[0] for row in database.execute("SELECT id FROM open_items ORDER BY id")]
    last = {key: json.loads(label) for key, _, label, _ in events if label}
    details = [(key, json.loads(text)) for key, _, _, text in events if text]
    with Ledger(released) as ledger:
        names, known = ledger.setting("spellings"), ledger.knowledge(POOL) | ledger.knowledge(EVALUATION)
        assert known.keys() == last.keys() and [question.number for question in ledger.open_questions()] == waiting
        for key, label in last.items():
            covered = known[key].about(names[name] for name in label["covers"])
            assert covered.boxes == tuple(Box(names[name], *rest) for name, *rest in label["boxes"] or ())
            assert covered.present == {names[name] for name in label["tags"]}
            assert covered.has_boxes == (label["boxes"] is not None)
        for key, stored in details:
            history = ledger.history(key)
            if "suggested" in stored:
                boxes = tuple(Box(names[name], *corners) for name, *corners in stored["suggested"])
                assert boxes in [question.suggested for question in history.questions]
            else:
                assert (stored["source"], stored["seconds"]) in [(one.source, one.took) for one in history.answers]


def test_a_ledger_that_cannot_be_written_is_read_and_left_as_it_is(released, monkeypatch):
    before = released.read_bytes()
    monkeypatch.setattr(os, "access", lambda path, mode: False)
    with Ledger(released) as ledger:
        assert ledger.knowledge(POOL)
        with pytest.raises(InputError, match="readonly"), ledger.transaction():
            ledger.set("budget", 1)
    assert released.read_bytes() == before and not released.with_name("ledger.v1.sqlite").exists()


@pytest.mark.parametrize("is_writable", [True, False])
def test_version_2_keeps_its_events_and_its_suggestions_scores(tmp_path, monkeypatch, is_writable):
    extract(tmp_path, "live")
    path = tmp_path / "live/ledger.sqlite"

    def read(path, query):
        with closing(sqlite3.connect(path)) as database:
            return database.execute(query).fetchall()

    events = read(path, "SELECT * FROM events")
    leases = [json.loads(details) for (details,) in read(path, "SELECT details FROM orders WHERE number < 0")]
    scores = {int(number): scored for lease in leases for number, scored in lease["scores"].items()}
    monkeypatch.setattr(os, "access", lambda path, mode: is_writable)
    with Ledger(path) as ledger:
        assert scores and ledger.open_leases()
        for number, (threshold, rows) in scores.items():
            question = ledger.question(number)
            assert question.suggestions.scores == {Box(*box): score for *box, score in rows}
            assert (question.suggestions.threshold, question.suggestions.model) == (
                threshold,
                f"round {question.model}",
            )
    assert [row[: len(events[0])] for row in read(path, "SELECT * FROM events")] == events
    assert read(path, "PRAGMA user_version") == [(3 if is_writable else 2,)]
    if is_writable:
        assert read(path.with_name("ledger.v2.sqlite"), "SELECT * FROM events") == events
        with pytest.raises(sqlite3.IntegrityError, match="append-only"):
            read(path, "UPDATE events SET seconds = 0")
