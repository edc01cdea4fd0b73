"""A campaign, as programs and the commands use it."""

from __future__ import annotations

import math
import os
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from .. import terminal
from ..annotators.files import intake
from ..annotators.files.handout import check_destination, deal_again, hand_out
from ..annotators.files.matching import parse_class_map
from ..annotators.files.model_output import ModelOutput
from ..budget import Question
from ..budget.durations import Amount, money_of, seconds_of
from ..detector import Detector
from ..errors import InputError
from ..guards import sole_writer
from ..jobs import Job, Runner, Worker, run_in_child
from ..settings.encoders import naming_encoder, with_default_encoder
from ..settings.files import command_line_settings, read_settings
from . import proposing, tasks
from .additions import Sources, read_additions, take_in
from .answering import Outcome, accept_reply
from .asking import reserve
from .classes import Names, change_classes, checked_classes, rename_classes
from .export import export
from .final_model import FinalRequest, final_request
from .inputs import read_inputs
from .rounds import newest_model
from .settings import change_budget, change_config, change_goal, naming_goal, start
from .start_from.setting import try_start
from .status import receipt_for, status_of, write_report
from .store import Store
from .values import Changes, Order, Proposal, Receipt, Status

Location = str | os.PathLike[str]
Locations = Location | Iterable[Location] | None
ClassMap = Mapping[str, str | None] | Iterable[str] | None
Settings = Mapping[str, Any] | Sequence[Any] | None
# Holds the number of the order that is being placed, until the caller has got it.
_UNFINISHED_ORDER = ".unfinished_order"


def _paths(locations: Locations) -> list[str]:
    listed = [locations] if isinstance(locations, (str, os.PathLike)) else locations or ()
    return [os.fspath(location) for location in listed]


def _pairs(settings: Settings) -> list[Any]:
    words = (word for pair in settings.items() for word in pair) if isinstance(settings, Mapping) else settings or ()
    return [os.fspath(word) if isinstance(word, os.PathLike) else word for word in words]


class Training:
    """A training in a child process. It ends with the program that started it."""

    def __init__(self, folder: Path, job: Job[None]) -> None:
        self._folder = folder
        self._worker = Worker()
        self._outcome: Future[None] = Future()
        threading.Thread(target=self._run, args=(job,), daemon=True).start()

    def _run(self, job: Job[None]) -> None:
        try:
            with closing(self._worker):
                self._worker.run(job)
        except Exception as error:  # noqa: BLE001  `wait` raises it.
            self._outcome.set_exception(error)
        else:
            self._outcome.set_result(None)

    @property
    def running(self) -> bool:
        """Whether it has neither finished, failed nor been stopped."""
        return not self._outcome.done()

    def wait(self, timeout: float | None = None) -> Detector:
        """Return the model that it published. Raises its error, or `TimeoutError` after so many seconds."""
        if not wait([self._outcome], timeout).done:
            raise TimeoutError(f"The work is still going on after {timeout} s.")
        self._outcome.result()
        return Detector.load(newest_model(self._folder))

    def stop(self) -> None:
        """End it. The published model stays as it was, and the next training goes on from the last checkpoint."""
        self._worker.close()
        wait([self._outcome])

    def __repr__(self) -> str:
        return f"<Training of {self._folder}, {'running' if self.running else 'ended'}>"


class Campaign:
    """Images, a budget to annotate them, and the detector that comes of it. Get one from `create` or `open`.

    It holds nothing open, so threads and processes can share its folder.
    Amounts are seconds, or text such as "90m", or money if the campaign has a rate. Bad input raises `InputError`
    and changes nothing. The arguments are those of the commands, which `docs/campaigns.md` explains.
    """

    def __init__(self, folder: Location, run: Runner = run_in_child) -> None:
        self.folder, self._run = Path(os.path.abspath(os.path.expanduser(folder))), run
        self.created: Changes | None = None

    def __repr__(self) -> str:
        return f"Campaign.open({str(self.folder)!r})"

    @classmethod
    def create(
        cls,
        folder: Location,
        images: Locations,
        classes: Names,
        budget: Amount,
        labels: Locations = None,
        val: Locations = None,
        *,
        rate: Amount | None = None,
        class_map: ClassMap = None,
        covers: Names | None = None,
        accept_model_labels: bool = False,
        min_score: float | None = None,
        encoder: str | None = None,
        config_file: Location = "baod.yaml",
        settings: Settings = None,
        start_from: Location | None = None,
        goal: str | None = None,
    ) -> Campaign:
        """Start a campaign in a new folder. `created` then says what was taken in, with any warnings."""
        campaign, hourly_rate = cls(folder), None if rate is None else money_of(rate)
        model_output = ModelOutput(accept_model_labels, min_score)
        sources = Sources(_paths(images), _paths(labels), _paths(val), parse_class_map(class_map), covers, model_output)
        if not (sources.images or sources.labels):
            raise InputError("A campaign needs images. Give a folder of them.")
        names, seconds = checked_classes(classes), seconds_of(budget, hourly_rate)
        config = with_default_encoder(read_settings(os.fspath(config_file), _pairs(settings)) + naming_encoder(encoder))
        config += naming_goal(goal)
        model = None if start_from is None else os.fspath(start_from)
        campaign.created = start(campaign.folder, sources, names, seconds, hourly_rate, config, model)
        return campaign

    @classmethod
    def open(cls, folder: Location) -> Campaign:
        """Open the campaign in a folder."""
        with Store.open(folder):
            return cls(folder)

    @contextmanager
    def _changing(self) -> Iterator[Store]:
        """Open the store, and write the report once the block has changed it."""
        with Store.open(self.folder) as store:
            yield store
            _update_report(store)

    def status(self) -> Status:
        """Return where the time went, what is on order, and how good the model is."""
        with Store.open(self.folder) as store:
            return status_of(store)

    def add(
        self,
        images: Locations = None,
        labels: Locations = None,
        val: Locations = None,
        *,
        class_map: ClassMap = None,
        covers: Names | None = None,
        accept_model_labels: bool = False,
        min_score: float | None = None,
    ) -> Changes:
        """Bring more images, labels that cost nothing, or evaluation images; or find moved images again."""
        model_output = ModelOutput(accept_model_labels, min_score)
        sources = Sources(_paths(images), _paths(labels), _paths(val), parse_class_map(class_map), covers, model_output)
        if not (sources.images or sources.labels or sources.val):
            raise InputError("There is nothing to add. Give --images, --labels or --val.")
        with self._changing() as store:
            found = read_additions(self.folder, sources)
            with store.writing():
                return _changes(store, take_in(store, found), found.problems.warnings)

    def set(
        self,
        *,
        budget: Amount | None = None,
        rate: Amount | None = None,
        classes: Names | None = None,
        add_classes: Names = (),
        remove_classes: Names = (),
        rename: ClassMap = None,
        encoder: str | None = None,
        target: float | None = None,
        settings: Settings = None,
        start_from: Location | None = None,
        class_map: ClassMap = None,
        goal: str | None = None,
    ) -> Changes:
        """Change the campaign. `budget` is the new total, `classes` the whole list, `target` an mAP to forecast."""
        if class_map and start_from is None:
            raise InputError("--map here pairs the classes of --start-from. Give both, or use --rename.")
        if not (add_classes or remove_classes or rename or settings) and all(
            one is None for one in (budget, rate, classes, encoder, target, start_from, goal)
        ):
            raise InputError(
                "There is nothing to set. Give --budget, --rate, --target, --encoder, --start-from, --goal, other "
                "classes, or KEY VALUE."
            )
        model, pairs, tried = os.fspath(start_from or ""), parse_class_map(class_map), None
        if start_from is not None and not (add_classes or remove_classes or rename or classes):
            # Unless it must wait for the new classes, the model is tried while the page can still save answers.
            with Store.open(self.folder) as store:
                tried = try_start(store, model, pairs)
        with self._changing() as store, store.writing():
            done, warnings = change_budget(store, budget, rate)
            done += rename_classes(store, parse_class_map(rename))
            done_to_classes, about_classes = change_classes(store, classes, add_classes, remove_classes)
            done += done_to_classes
            if settings or encoder is not None:
                done += change_config(store, command_line_settings(_pairs(settings)) + naming_encoder(encoder))
            if goal is not None:
                done.append(change_goal(store, goal))
            if target is not None:
                done.append(store.set_target(target))
            if start_from is not None:
                tried = tried or try_start(store, model, pairs)
                tried.store_in(store)
                done.append(tried.done)
                warnings += tried.warnings
            return _changes(store, done, warnings + about_classes)

    def _training_job(self, num_gpus: int, final: FinalRequest | None) -> Job[None]:
        with Store.open(self.folder) as store:
            inputs = read_inputs(store)
        if not inputs.snapshot.can_train:
            raise InputError(
                f"{self.folder}: has no boxes to train on yet. Box some images with `baod annotate`, "
                "or in another tool with `baod next` and `baod ingest`."
            )
        for warning in inputs.warnings:
            terminal.warn(warning)
        return inputs.job(
            partial(tasks.train_final, inputs, final) if final else partial(tasks.train, inputs), num_gpus
        )

    def train(
        self, *, num_gpus: int = 1, final: bool = False, minutes: float | None = None, encoder: str | None = None
    ) -> Detector:
        """Train on all labels so far, unless the last model has seen them.

        With `final`, it is the long final fit: within `minutes` and on `encoder`, if they are given.
        """
        self._run(self._training_job(num_gpus, final_request(final, minutes, encoder)))
        return Detector.load(newest_model(self.folder))

    def start_training(
        self, *, num_gpus: int = 1, final: bool = False, minutes: float | None = None, encoder: str | None = None
    ) -> Training:
        """Start what `train` does, and return at once. Every other method works meanwhile."""
        return Training(self.folder, self._training_job(num_gpus, final_request(final, minutes, encoder)))

    def propose(
        self, spend: Amount | None = None, *, to: str | None = None, suggest: bool = True, num_gpus: int = 1
    ) -> Proposal:
        """Choose questions with the newest published model, or with none. It trains nothing and reserves nothing."""
        check_destination(to, None)
        with Store.open(self.folder) as store:
            request = proposing.Request(_seconds(store, spend), False, suggest, to, num_gpus)
            return proposing.propose(store, request, self._run)

    def place(self, questions: Proposal | Iterable[Question], to: str | None = None, *, split: int = 1) -> Order:
        """Reserve those of the questions that are still on sale. With a tool, write its task lists."""
        proposal = questions if isinstance(questions, Proposal) else Proposal(list(questions))
        check_destination(to, split, proposal.questions)
        with self._changing() as store, sole_writer(self.folder, "ordering"):
            (self.folder / _UNFINISHED_ORDER).unlink(missing_ok=True)
            number = _place(store, proposal, to, split)
            return hand_out(store, number, True, proposal.warnings)

    def next(
        self,
        spend: Amount | None = None,
        to: str | None = None,
        *,
        split: int | None = None,
        new: bool = False,
        suggest: bool = True,
        train: bool = True,
        num_gpus: int = 1,
    ) -> Order:
        """Train, propose and place in one. While an order is open, it returns that instead, unless `new`."""
        check_destination(to, split)
        marker = self.folder / _UNFINISHED_ORDER
        with Store.open(self.folder) as store, sole_writer(self.folder, "ordering", patience=2):
            ledger, seconds = store.ledger, _seconds(store, spend)
            last = ledger.last_order()
            waiting = sorted(number for number in ledger.open_orders() if number > 0)  # The others are leases.
            if last in waiting and marker.exists() and marker.read_text() == str(last):
                order = hand_out(store, last, True, deal_again(store, last, to, split))
            elif waiting and not new:
                warnings = [warning for number in waiting for warning in deal_again(store, number, to, split)]
                *others, order = (hand_out(store, number, False, warnings) for number in waiting)
                order = replace(order, also_open=tuple(others))
            else:
                if not (to or last):
                    raise InputError("Say which tool the annotators use: --to cvat, label-studio or voc (LabelImg).")
                tool = to or ledger.order_details(last)["tool"]
                proposal = proposing.propose(
                    store, proposing.Request(seconds, train, suggest, tool, num_gpus), self._run
                )
                marker.write_text(str(last + 1))
                number = _place(store, proposal, tool, split or 1)
                order = hand_out(store, number, True, proposal.warnings)
            # Both under the lock, or another caller would take this order for an interrupted one.
            _update_report(store)
            marker.unlink(missing_ok=True)
        return order

    def ingest(
        self,
        *paths: Locations,
        took: Amount | None = None,
        by: str | None = None,
        class_map: ClassMap = None,
        force: bool = False,
        accept_model_labels: bool = False,
        min_score: float | None = None,
    ) -> Receipt:
        """Take in files, zips or folders; with none, the orders' own folders and the servers. All or nothing."""
        listed, seconds = [path for given in paths for path in _paths(given)], 0 if took is None else seconds_of(took)
        model_output = ModelOutput(accept_model_labels, min_score)
        with self._changing() as store:
            return intake.ingest(store, listed, parse_class_map(class_map), seconds, by, force, model_output)

    def submit(
        self,
        question: Question,
        reply: Any,
        *,
        by: str | None = None,
        took: float | None = None,
        version: int | None = None,
    ) -> Receipt:
        """Answer one of an order's questions: with (class, x0, y0, x1, y1) for each box, or with class names for tags.

        Sending it again changes nothing, and another reply is a free correction. A reply that would undo what someone
        else has changed meanwhile is kept aside; to overrule them, send it again with its receipt's `version`. The
        report follows once nothing is on order.
        """
        if took is not None and not 0 < took < math.inf:
            raise InputError(f"`took` is a number of seconds above 0, not {took!r}.")
        with Store.open(self.folder) as store:
            with store.ledger.transaction():
                decision = accept_reply(
                    store.ledger, question, reply, store.costs, annotator=by, took=took, seen=version
                )
                version = store.ledger.history(question.image).version
                conflict = f"someone else has changed this label. To overrule them, submit again with {version=}"
                receipt = receipt_for(store, [decision], [conflict] if decision.outcome is Outcome.CONFLICT else [])
            if not receipt.still_open:
                _update_report(store)
        return replace(receipt, version=version)

    def cancel(self, order: int | None = None) -> Changes:
        """Give up the open questions of one order, or of all. People at the page keep theirs."""
        with self._changing() as store, store.writing():
            if order is not None and not 1 <= order <= store.ledger.last_order():
                raise InputError(f"{self.folder}: has no order {order}. `baod status` lists the open ones.")
            questions = [question for question in store.ledger.open_questions(order) if (question.order or 0) > 0]
            for question in questions:
                store.ledger.cancel(question)
            freed = terminal.duration(sum(question.seconds for question in questions))
            return _changes(store, [f"Cancelled {len(questions)} questions, which frees {freed}."], [])

    def export(
        self,
        to: str,
        out: Location = "export",
        *,
        mined: bool = False,
        small: bool = False,
        val: Location | None = None,
        all: bool = False,
        labels_only: bool = False,
        min_score: float | None = None,
    ) -> Path:
        """Write the labels, or the detector, into a new folder, which appears whole or not at all.

        `all` writes every image, with the model's boxes where people's are missing: from each class's threshold up, or
        from `min_score`. `labels_only` copies no images.
        `small` quantises an ONNX export, and measures the loss on the boxed images at `val`, or on the campaign's.
        """
        # Programs open the images of tags.csv and partly_known.json by the paths that stand there.
        whole_paths = not (all or labels_only)
        return export(self.folder, to, out, mined, small, val, all, labels_only, min_score, whole_paths)


def _place(store: Store, proposal: Proposal, tool: str | None, split: int) -> int:
    with store.writing():
        details = {"tool": tool, "split": split, "classes": store.classes, "order_in_names": True}
        number = reserve(store, proposal.questions, store.state.budget.total, details)
        if number not in store.ledger.open_orders():
            raise InputError("Nothing can be ordered: every image is done or on order, or the amount buys none.")
        return number


def _update_report(store: Store) -> None:
    try:
        write_report(store)
    except OSError as error:
        terminal.warn(f"the work is saved, but the report could not be written ({error})")


def _seconds(store: Store, amount: Amount | None) -> float | None:
    return None if amount is None else seconds_of(amount, store.ledger.setting("hourly_rate"))


def _changes(store: Store, done: list[str], warnings: list[str]) -> Changes:
    return Changes(done, store.classes, max(store.state.budget.unreserved, 0), warnings)
