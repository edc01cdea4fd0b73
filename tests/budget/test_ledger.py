import sqlite3
from contextlib import closing

import pytest

from baod_d2 import InputError
from baod_d2.budget.ledger import POOL, Item, Ledger
from baod_d2.formats.records import Box, Image, Label

DOG = Label.boxed([Box("dog", 1, 2, 3.5, 4, difficult=True)], frozenset({"dog", "cat"}))
TAGS = Label(frozenset({"dog"}))


@pytest.fixture
def ledger(tmp_path):
    with Ledger.creating(tmp_path / "what? #1.sqlite") as new:
        new.add_images([Image(key, f"{key}.jpg", 10, 10) for key in "abc"], POOL)
    with Ledger(tmp_path / "what? #1.sqlite") as opened:
        yield opened


def buy(ledger, key, action, seconds, label):
    ledger.place_order([Item(key, action, seconds)], 100)
    ledger.deliver(ledger.open_items()[0], label)


def test_an_order_reserves_and_a_delivery_spends(ledger):
    ledger.place_order([Item("a", "box", 30), Item("b", "tag", 2)], 100)
    assert (ledger.ordered_seconds(), ledger.spent_seconds(), ledger.labels(POOL)) == (32, 0, {})
    ledger.deliver(ledger.open_items()[0], DOG)
    assert (ledger.ordered_seconds(), ledger.spent_seconds(), ledger.labels(POOL)) == (2, 30, {"a": DOG})


def test_an_order_past_the_budget_leaves_no_trace(ledger):
    ledger.place_order([Item("a", "box", 30)], 60)
    with pytest.raises(InputError, match="only 30 s"):
        ledger.place_order([Item("b", "box", 30), Item("c", "tag", 0.01)], 60)
    assert (ledger.last_order(), ledger.ordered_seconds()) == (1, 30)


def test_history_is_kept_by_order(ledger):
    buy(ledger, "a", "tag", 2, TAGS)
    buy(ledger, "a", "upgrade", 28, DOG)
    assert (ledger.labels(POOL, up_to_order=1), ledger.spent_seconds(up_to_order=1)) == ({"a": TAGS}, 2)
    assert (ledger.labels(POOL), ledger.spent_seconds()) == ({"a": DOG}, 30)


@pytest.mark.parametrize(
    ("first", "label", "second"),
    [("box", DOG, "box"), ("box", DOG, "upgrade"), ("tag", TAGS, "tag"), ("tag", Label(frozenset()), "upgrade")],
)
def test_nothing_is_sold_twice_and_a_verified_negative_is_final(ledger, first, label, second):
    buy(ledger, "a", first, 2, label)
    with pytest.raises(InputError, match=r"a\.jpg"):
        ledger.place_order([Item("a", second, 1)], 100)


def test_an_item_is_ordered_once_and_charged_once(ledger):
    ledger.place_order([Item("a", "box", 30)], 100)
    [item] = ledger.open_items()
    with pytest.raises(InputError):
        ledger.place_order([Item("a", "box", 30)], 100)
    ledger.deliver(item, DOG)
    with pytest.raises(ValueError, match="already"):
        ledger.deliver(item, DOG)


def test_a_tag_cannot_carry_boxes(ledger):
    with pytest.raises(ValueError, match="does not buy boxes"):
        buy(ledger, "a", "tag", 2, DOG)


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
