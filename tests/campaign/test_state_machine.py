"""Random sequences of everything that can happen to a label, held to a small model of the rule for answers.

`BAOD_SEQUENCES=10000` runs it at full length.
"""

import collections
import contextlib
import itertools
import os
import shutil
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from baod_d2 import Campaign
from baod_d2.annotators.page.campaign import LiveCampaign
from baod_d2.annotators.page.errors import ConflictError
from baod_d2.budget import Question
from baod_d2.budget.ledger import POOL
from baod_d2.budget.questions import SECOND_OPINION
from baod_d2.campaign import queue
from baod_d2.campaign.store import Store
from helpers import voc_object, write_image, write_xml
from serving import Clock, box

SEQUENCES = int(os.environ.get("BAOD_SEQUENCES", 100))
PEOPLE = st.sampled_from(["Ada", "Bo"])
CHOICE = st.integers(0, 11)
# For each class, which one of two boxes it gets, or none.
DRAWING = st.tuples(*[st.sampled_from([0, 4, 12])] * 3)
FILES = "files"
HAPPENED = collections.Counter()


class Image:
    """The model. A label maps each boxed class, by its first name, to the left edge of its box, or to 0 for none."""

    def __init__(self):
        self.standing = []  # The question and the content of each answer that counts.
        self.changes = []  # Who made each version, and the classes that it gave another value.

    @staticmethod
    def folded(answers):
        return {name: left for _, content in answers for name, left in content.items()}

    @property
    def label(self):
        return self.folded(self.standing)

    def take(self, who, seen, content, replacing=None):
        """Returns whether the answer stands, which it does unless it would undo what someone else has done since."""
        standing = [*(one for one in self.standing if replacing is None or one[0] != replacing), (replacing, content)]
        before, after = self.label, self.folded(standing)
        theirs = {name for author, names in self.changes[seen:] if author != who for name in names}
        if any(name in before and after.get(name) != before[name] for name in theirs):
            return False
        self.standing = standing
        self.changes.append((who, {name for name in after if after[name] != before.get(name)}))
        return True


@dataclass
class Task:
    """A question as its annotators hold it. `seen` and `version` are each one's, in the model and in the ledger."""

    number: int
    key: str
    classes: list
    asked_at: int
    shown: dict
    owner: str = ""
    is_opinion: bool = False
    question: Question | None = None
    copy: str = ""
    seen: dict = field(default_factory=dict)
    version: dict = field(default_factory=dict)
    paid_for: set = field(default_factory=set)


class Campaigning(RuleBasedStateMachine):
    template = None

    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp(dir=self.template.parent))
        shutil.copy(self.template / "ledger.sqlite", self.folder)
        self.clock, self.held, self.campaign = Clock(), contextlib.ExitStack(), Campaign(self.folder)
        self.images, self.names = collections.defaultdict(Image), {"cat": "cat", "dog": "dog"}
        self.leased, self.ordered, self.resends = {}, [], []
        self.spent, self.serial = 0.0, itertools.count(1)
        self.restart()

    def teardown(self):
        self.held.close()
        with Store.open(self.folder) as store:
            self.compare(store.ledger.knowledge(POOL), store.ledger.spent_seconds())
        shutil.rmtree(self.folder)
        HAPPENED["sequences",] += 1
        if not HAPPENED["sequences",] % 500:
            print(HAPPENED["sequences",], "sequences", flush=True)

    def first_names(self, names):
        return [first for first, now in self.names.items() if now in names]

    def boxes(self, content):
        return [box(self.names[name], left, 2, left + 6, 9) for name, left in content.items() if left]

    def compare(self, known, spent):
        labels = {
            key: {first: sum(one.x0 for one in facts.boxes if one.name == self.names[first]) for first in boxed}
            for key, facts in known.items()
            if (boxed := self.first_names(facts.boxed))
        }
        assert labels == {key: image.label for key, image in self.images.items() if image.label}
        assert spent == pytest.approx(self.spent)

    @invariant()
    def the_labels_and_the_charges_are_the_models(self):
        state = self.live.store.state
        self.compare(state.labels.known, state.budget.spent)
        assert all(sum(one.action != SECOND_OPINION for one in waiting) < 2 for waiting in state.waiting.values())

    @rule()
    def restart(self):
        self.held.close()
        self.live = self.held.enter_context(LiveCampaign.open(self.folder, learn=False, clock=self.clock))
        # The test reads the store directly, so no thread of the server may meanwhile.
        self.held.enter_context(self.live.store.turn)

    @initialize(person=PEOPLE, with_an_order=st.booleans(), tool=st.sampled_from([None, "voc"]))
    def start(self, person, with_an_order, tool):
        if with_an_order:
            self.order(tool)
        self.lease(person, False)

    @rule(person=PEOPLE, after_a_break=st.booleans())
    def ask(self, person, after_a_break):
        self.lease(person, after_a_break)

    def lease(self, person, after_a_break):
        self.clock.passed += 600 * after_a_break
        questions = self.live.questions.lease(person)["questions"]
        for question in questions:
            key, number = question["image"]["key"], question["id"]
            if number not in self.leased:
                image, classes = self.images[key], self.first_names(question["classes"])
                task = self.leased[number] = Task(number, key, classes, len(image.changes), image.label, person)
                task.is_opinion = self.live.store.ledger.question(number).action == SECOND_OPINION
                task.version = collections.defaultdict(lambda version=question["version"]: version)
        return questions

    def expect(self, task, person, content, kind="answer"):
        """Returns whether the answer stands, and whether it is charged."""
        is_charged = not task.paid_for or (kind == "answer" and task.paid_for == {"skip"})
        task.paid_for.add(kind)
        image, who = self.images[task.key], (task.number, person)
        stands = task.is_opinion or image.take(who, task.seen.get(person, task.asked_at), content, task.number)
        if stands:
            task.seen[person] = len(image.changes)
        HAPPENED[kind, "stands" if stands else "in conflict", "charged" if is_charged else "free"] += 1
        return stands, is_charged

    def send(self, task, person, drawing, sends_version, skip=False):
        content = {} if skip else dict(zip(task.classes, drawing, strict=False))
        # The clock of a client may run either way.
        made_at = 10**6 + (serial := next(self.serial)) * (-1) ** serial
        reply = {"question": task.number, "seconds": 3, "made_at": made_at}
        reply |= {"skip": True} if skip else {"boxes": self.boxes(task.shown | content)}
        reply |= {"version": task.version[person]} if sends_version else {}
        stands, is_charged = self.expect(task, person, content, "skip" if skip else "answer")
        [receipt] = self.live.questions.answer(person, [reply])["receipts"]
        assert (receipt["outcome"] == "conflict", receipt["charged"]) == (not stands, 3 * is_charged), receipt
        assert receipt["outcome"] != "refused"
        self.spent += 3 * is_charged
        if stands:
            task.version[person] = receipt["version"]
        self.resends.append(lambda: self.live.questions.answer(person, [reply])["receipts"][0]["charged"])
        return receipt

    def one_of(self, things, choice):
        return list(things)[choice % len(things)]

    @precondition(lambda self: self.leased)
    @rule(choice=CHOICE, drawing=DRAWING, sends_version=st.booleans(), person=st.none() | PEOPLE, insists=st.booleans())
    def answer(self, choice, drawing, sends_version, person, insists):
        """In time, late or again; also to someone else's question. In a conflict, they may choose their own."""
        task = self.one_of(self.leased.values(), choice)
        person = person or task.owner
        receipt = self.send(task, person, drawing, sends_version)
        if receipt["outcome"] == "conflict" and insists:
            task.version[person], task.seen[person] = receipt["label"]["version"], len(self.images[task.key].changes)
            assert self.send(task, person, drawing, True)["charged"] == 0

    @rule(person=PEOPLE, drawing=DRAWING)
    def take_over(self, person, drawing):
        """Once the others' leases have ended, which makes any answer of theirs a late one."""
        for question in self.lease(person, after_a_break=True)[:1]:
            self.send(self.leased[question["id"]], person, drawing, True)

    @precondition(lambda self: self.leased)
    @rule(choice=CHOICE, sends_version=st.booleans())
    def skip(self, choice, sends_version):
        task = self.one_of(self.leased.values(), choice)
        self.send(task, task.owner, (), sends_version, skip=True)

    @precondition(lambda self: self.resends)
    @rule(choice=CHOICE)
    def send_again(self, choice):
        assert self.one_of(self.resends, choice)() == 0

    @precondition(lambda self: any(image.label for image in self.images.values()))
    @rule(choice=CHOICE, drawing=DRAWING, person=PEOPLE, is_stale=st.booleans())
    def correct_in_labels(self, choice, drawing, person, is_stale):
        key = self.one_of([key for key, image in self.images.items() if image.label], choice)
        content, image = dict(zip(self.names, drawing, strict=False)), self.images[key]
        seen, version = (0, 0) if is_stale else (len(image.changes), self.live.labels.label(key)["version"])
        stands = image.take(next(self.serial), seen, content)
        with contextlib.nullcontext() if stands else pytest.raises(ConflictError):
            self.live.labels.correct(key, {"annotator": person, "version": version, "boxes": self.boxes(content)})

    @rule(tool=st.sampled_from([None, "voc"]))
    def order(self, tool):
        state = self.live.store.state
        taken = {*state.waiting, *state.labels.known, *(task.key for task in self.ordered)}
        if key := next((key for key in state.images.pool if key not in taken), None):
            order = self.campaign.place([Question(key, "box", 30)], tool)
            [question] = order.questions
            copy = next(order.folder.glob("box/images/*.png")).stem if tool else ""
            asked_at = len(self.images[key].changes)
            self.ordered.append(
                Task(question.number, key, list(self.names), asked_at, {}, question=question, copy=copy)
            )

    @precondition(lambda self: self.ordered)
    @rule(person=PEOPLE)
    def cancel_orders(self, person):
        self.campaign.cancel()
        self.lease(person, False)

    @precondition(lambda self: self.ordered)
    @rule(choice=CHOICE, person=PEOPLE)
    def deliver(self, choice, person):
        """From a program or in a file. Neither can tell a new answer from an old one of equal content, so none is."""
        task, left = self.one_of(self.ordered, choice), 20 + 2 * next(self.serial)
        content = dict.fromkeys(task.classes, 0) | {"cat": left}
        name = self.names["cat"]
        if task.copy:
            image = self.images[task.key]
            own = [count for count, (who, _) in enumerate(image.changes, 1) if who == FILES]
            stands, is_charged = image.take(FILES, max([task.asked_at, *own]), content), not task.paid_for
            HAPPENED["file", "stands" if stands else "in conflict"] += 1
            path = write_xml(self.folder / str(left) / f"{task.copy}.xml", voc_object(name, (left + 1, 3, left + 6, 9)))
            task.paid_for.add("answer")
            deliver = lambda: self.campaign.ingest(path)  # noqa: E731
        else:
            stands, is_charged = self.expect(task, person, content)
            deliver = lambda: self.campaign.submit(task.question, [(name, left, 2, left + 6, 9)], by=person)  # noqa: E731
        receipt = deliver()
        assert (receipt.delivered + receipt.corrected, receipt.seconds > 0) == (stands, is_charged), receipt
        self.spent += receipt.seconds
        self.resends.append(lambda: deliver().seconds)

    @rule(rename=st.booleans())
    def change_classes(self, rename):
        if rename:
            old, self.names["cat"] = self.names["cat"], f"cat{next(self.serial)}"
            self.campaign.set(rename={old: self.names["cat"]})
        else:
            self.names["owl"] = "owl"
            self.live.add_class("owl")


def test_no_sequence_loses_a_paid_answer_or_charges_one_twice(tmp_path, monkeypatch):
    for module in ("campaign.campaign", "annotators.page.campaign"):
        monkeypatch.setattr(f"baod_d2.{module}.write_report", lambda store: None)
    # Listing the machine's disks would take a third of each restart.
    monkeypatch.setattr("psutil.disk_partitions", lambda all: [])
    monkeypatch.setattr(queue, "_ONE_ASKED_AGAIN_IN", 4)
    photos = [write_image(tmp_path / f"photos/{name}.png", (200, 16)) for name in "ab"]
    no_evaluation = {"BAOD.CAMPAIGN.EVALUATION_SHARE": 0.0}
    Campaigning.template = Campaign.create(tmp_path / "new", photos, "cat,dog", "10h", settings=no_evaluation).folder
    # Shrinking a failure would take minutes, and twenty steps can be read as they are.
    options = settings(
        max_examples=SEQUENCES, stateful_step_count=20, phases=[Phase.generate], suppress_health_check=list(HealthCheck)
    )
    run_state_machine_as_test(Campaigning, settings=options)
    print(*sorted(HAPPENED.items()), sep="\n")
    assert HAPPENED["answer", "in conflict", "charged"] and HAPPENED["answer", "stands", "free"]
