import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from baod_d2 import InputError
from baod_d2.budget import Box, Knowledge, Point, Question
from baod_d2.budget.ledger import POOL, Ledger
from baod_d2.budget.questions import Answer
from baod_d2.formats.records import Image

DOG = Knowledge([Box("dog", 1, 2, 3.5, 4, difficult=True)], boxed={"dog", "cat"})
TAGS = Knowledge(present={"dog"}, searched={"dog", "cat"})


@pytest.fixture
def ledger(tmp_path):
    with Ledger.creating(tmp_path / "what? #1.sqlite") as new:
        new.set("classes", ["cat", "dog"])
        new.add_images([Image(key, f"{key}.jpg", 10, 10) for key in "abc"], POOL)
    with Ledger(tmp_path / "what? #1.sqlite") as opened:
        yield opened


def answer_to(question, facts):
    return Answer(question.image, question.action, facts, question.seconds, question.number, closes=True)


def buy(ledger, key, action, seconds, facts):
    ledger.place_order([Question(key, action, seconds)], 100)
    ledger.record(answer_to(ledger.open_questions()[0], facts))


def test_an_order_reserves_and_an_answer_spends(ledger):
    ledger.place_order([Question("a", "box", 30), Question("b", "tag", 2)], 100)
    assert (ledger.ordered_seconds(), ledger.spent_seconds(), ledger.knowledge(POOL)) == (32, 0, {})
    ledger.record(answer_to(ledger.open_questions()[0], DOG))
    assert (ledger.ordered_seconds(), ledger.spent_seconds(), ledger.knowledge(POOL)) == (2, 30, {"a": DOG})


def test_an_order_past_the_budget_leaves_no_trace(ledger):
    ledger.place_order([Question("a", "box", 30)], 60)
    with pytest.raises(InputError, match="only 30 s"):
        ledger.place_order([Question("b", "box", 30, classes=frozenset({"cat"})), Question("c", "tag", 0.01)], 60)
    assert (ledger.last_order(), ledger.ordered_seconds()) == (1, 30)
    ledger.place_order([Question("b", "box", 30, classes=frozenset({"cat"}))], 60)
    assert ledger.order(2)[0].classes == {"cat"}


def test_history_is_kept_by_order(ledger):
    buy(ledger, "a", "tag", 2, TAGS)
    buy(ledger, "a", "upgrade", 28, DOG)
    assert (ledger.knowledge(POOL, up_to_order=1), ledger.spent_seconds(up_to_order=1)) == ({"a": TAGS}, 2)
    assert (ledger.knowledge(POOL), ledger.spent_seconds()) == ({"a": DOG}, 30)


def test_an_answer_keeps_every_kind_of_fact_with_who_how_long_and_what_was_suggested(ledger):
    suggested = (Box("cat", 0, 0, 5, 5),)
    ledger.place_order([Question("a", "box", 30, 0.5, suggested=suggested, model=3)], 100)
    facts = Knowledge([Box("dog", 1, 2, 3, 4, crowd=True)], [Point("cat", 7, 8)], suggested)
    answer = replace(
        answer_to(ledger.open_questions()[0], facts), annotator="ann", took=4.5, source="\udce9.xml", edited=9
    )
    ledger.record(answer)
    history = ledger.history("a")
    assert history.answers == [replace(answer, number=2)] and not history.waiting()
    assert history.questions == [Question("a", "box", 30, 0.5, frozenset({"cat", "dog"}), suggested, 3, 1, 1)]


@pytest.mark.parametrize(
    ("first", "facts", "second"),
    [
        ("box", DOG, "box"),
        ("box", DOG, "upgrade"),
        ("tag", TAGS, "tag"),
        ("tag", Knowledge(searched=TAGS.searched), "upgrade"),
    ],
)
def test_nothing_is_sold_twice_and_a_verified_negative_is_final(ledger, first, facts, second):
    buy(ledger, "a", first, 2, facts)
    with pytest.raises(InputError, match=r"a\.jpg"):
        ledger.place_order([Question("a", second, 1)], 100)


def test_a_question_is_ordered_once_and_charged_once(ledger):
    ledger.place_order([Question("a", "box", 30)], 100)
    [question] = ledger.open_questions()
    with pytest.raises(InputError):
        ledger.place_order([Question("a", "box", 30)], 100)
    ledger.record(answer_to(question, DOG))
    with pytest.raises(ValueError, match="already"):
        ledger.record(answer_to(question, DOG))


def test_size_follows_what_was_said_and_not_the_number_of_classes(tmp_path):
    def size_with(count):
        classes, path = frozenset(f"class number {number}" for number in range(count)), tmp_path / f"{count}.sqlite"
        with Ledger.creating(path) as ledger:
            ledger.set("classes", sorted(classes))
            ledger.add_images((Image(str(key), "", 9, 9) for key in range(2000)), POOL)
            for key in range(2000):
                ledger.record(Answer(str(key), "tag", Knowledge(present={"class number 1"}, searched=classes)))
            assert len({id(known.searched) for known in ledger.knowledge(POOL).values()}) == 1
        return path.stat().st_size

    assert size_with(500) < 1.2 * size_with(2)


@pytest.mark.parametrize("statement", ["UPDATE events SET seconds = 0", "DELETE FROM events"])
def test_events_cannot_be_rewritten(ledger, statement):
    buy(ledger, "a", "box", 30, DOG)
    with closing(sqlite3.connect(ledger.path)) as database, pytest.raises(sqlite3.IntegrityError, match="append-only"):
        database.execute(statement)


def test_newer_and_foreign_files_are_refused(ledger, tmp_path):
    with closing(sqlite3.connect(ledger.path)) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(InputError, match="Upgrade BAOD"):
        Ledger(ledger.path)
    (tmp_path / "other").write_text("not a database" * 20)
    with pytest.raises(InputError, match="cannot be opened"):
        Ledger(tmp_path / "other")
