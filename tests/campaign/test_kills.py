"""Commands that are killed at moments spread over their work, and then repeated."""

import multiprocessing
import os
import random
import shutil
import signal
import sqlite3
import sys
import tarfile
from contextlib import closing

import pytest
import torch

from annotators import truth_for
from baod_d2.cli import main
from helpers import ROOT

WATCHED = (
    "campaign",
    "annotators",
    "guards",
    "jobs",
    "budget/ledger",
    "files",
    "formats/annotations/label_sets",
    "engine/trainer",
)


def run_and_die(arguments, lines, counted):
    """Run a command, and kill it with SIGKILL at the so-manyth line of the code that writes."""
    torch.set_num_threads(1)
    watched = tuple(str(ROOT / "baod_d2" / part) for part in WATCHED)

    def trace(frame, event, _):
        # What is left after this is to show the result.
        if not frame.f_code.co_filename.startswith(watched) or frame.f_code.co_name in ("__str__", "_description"):
            return None
        counted.value += event == "line"
        if counted.value == lines:
            os.kill(os.getpid(), signal.SIGKILL)
        return trace

    sys.settrace(trace)
    os._exit(main(arguments))


def in_a_child(arguments, lines=-1):
    context = multiprocessing.get_context("fork")
    counted = context.RawValue("q", 0)
    child = context.Process(target=run_and_die, args=(list(map(str, arguments)), lines, counted))
    child.start()
    child.join(120)
    child.kill()
    return child.exitcode, counted.value


def rows(path, query):
    with closing(sqlite3.connect(path)) as database:
        return database.execute(query).fetchall()


def events(folder):
    return rows(folder / "ledger.sqlite", "SELECT kind, image, action, seconds, order_number, label FROM events")


def files(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file())


def kills(folder, arguments, count):
    """Yields after an unbroken run, and then after each kill, which starts from the same folder."""
    start = shutil.copytree(folder, folder.with_name("start"))
    code, lines = in_a_child(arguments)
    assert code == 0
    yield
    for trial in range(count):
        shutil.rmtree(folder)
        shutil.copytree(start, folder)
        moment = 1 + int((trial + random.Random(trial).random()) / count * (lines - 1))
        assert in_a_child(arguments, moment)[0] == -signal.SIGKILL
        yield


@pytest.mark.parametrize(("command", "count"), [("ingest", 50), ("next --new", 50), ("next", 12)])
def test_the_ledger_changes_whole_and_once(started, monkeypatch, command, count):
    # The report's pictures take longer than all the rest, and have their own file.
    monkeypatch.setattr("baod_d2.campaign.status.order_galleries", lambda ledger, number: {})
    started.run("set", "SOLVER.MAX_ITER", "3", "SOLVER.CHECKPOINT_PERIOD", "1", "BAOD.STRATEGY.COVER_FIRST", "false")
    # These change what is computed between two writes, and not what is written when.
    started.run("set", "BAOD.FEATURES.WINDOWS", 0, "BAOD.FEATURES.SECOND_LOOK", 0, "BAOD.FEATURES.BOX_PASSES", 1)
    order = started.next("5m")
    work = started.work(order / "box", truth_for(order))
    if command == "next":
        started.run("ingest", work)
    arguments = [*command.split(), started.folder, *([work] if command == "ingest" else ["--spend", "2m"])]
    before, outcomes = events(started.folder), set()
    trials = kills(started.folder, arguments, count)
    next(trials)
    after, written = events(started.folder), files(started.folder / "orders")
    for _ in trials:
        started.status()
        assert events(started.folder) in (before, after)
        outcomes.add(len(events(started.folder)))
        started.run(*(word for word in arguments if word != started.folder))
        assert events(started.folder) == after and files(started.folder / "orders") == written
    assert outcomes == {len(before), len(after)} and len(after) > len(before)


def test_an_export_is_whole_or_absent(started, tmp_path):
    started.finish(started.next("5m"))
    place = tmp_path / "exports"
    place.mkdir()
    trials = kills(place, ["export", started.folder, "--to", "voc", "--out", place / "labels"], 50)
    next(trials)
    whole, interrupted = {path: path.read_bytes() for path in files(place)}, 0
    for _ in trials:
        if not (place / "labels").exists():
            interrupted += bool(list(place.rglob("*.xml")))
            started.run("export", "--to", "voc", "--out", place / "labels")
        assert {path: path.read_bytes() for path in files(place / "labels")} == whole
    assert interrupted > 5


def test_a_migration_is_whole_or_not_begun_and_keeps_a_copy(player, tmp_path):
    with tarfile.open(ROOT / "tests/released/fixtures.tar.xz") as archive:
        [member] = (name for name in archive.getnames() if name.endswith("campaign/ledger.sqlite"))
        player.folder.mkdir()
        (ledger := player.folder / "ledger.sqlite").write_bytes(archive.extractfile(member).read())
    released, versions = rows(ledger, "SELECT * FROM events"), set()
    trials = kills(player.folder, ["status", player.folder], 50)
    next(trials)
    status, migrated = player.status(), events(player.folder)
    for _ in trials:
        versions.update(rows(ledger, "PRAGMA user_version"))
        assert player.status() == status and events(player.folder) == migrated
        assert rows(player.folder / "ledger.v1.sqlite", "SELECT * FROM events") == released
        assert not list(player.folder.glob("*.partial*"))
    assert versions == {(1,), (3,)} and [row[:5] for row in migrated] == [row[2:7] for row in released]
