"""Putting the boxes of the user's model into questions, in the classes that BAOD's own has not taken over."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

from ...budget import Question
from ...budget.questions import Suggestions
from ...errors import InputError
from ...formats.records import Image
from ...jobs import Job, Runner
from ..asking import on_sale, takes_suggestions
from ..state import State
from ..store import Store
from .boxes_file import BoxesFile
from .handover import Contest, contests_in, overtaken
from .source import THRESHOLD, Source, rescaled, suggest_in_a_job

_MODEL_NAME = "start-from"
_RECENT_IMAGES = 500


class StartSuggestions:
    """Does nothing in a campaign without `--start-from`.

    Attributes:
        error: why the user's model last failed to suggest, until it succeeds.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._contests: dict[tuple[str, int], list[Contest]] = {}
        self._contests_stamp: object = None
        self.error: str | None = None

    @property
    def warnings(self) -> list[str]:
        return [f"The model of --start-from suggests nothing. {self.error}"] if self.error else []

    def _overtaken(self, state: State, source: Source) -> frozenset[str]:
        if (stamp := (source.id, state.generation)) != self._contests_stamp:
            self._contests = {}
            self._contests_stamp = stamp
        recent = list(itertools.islice(reversed(state.labels.versions.items()), _RECENT_IMAGES))
        if new := [label for label in recent if label not in self._contests]:
            pairs = BoxesFile(self._store.folder, source.id).pairs(key for key, _ in new)
            renamed = self._store.ledger.renaming().of_boxes
            self._contests = {label: self._contests.get(label, []) for label in recent}
            for key, version in new:
                if (pair := pairs.get(key)) and pair.own is not None:
                    theirs = renamed(box for box, score in pair.theirs.items() if score >= THRESHOLD)
                    self._contests[key, version] = contests_in(state.labels.of(key), theirs, renamed(pair.own))
        return overtaken(contest for label in recent for contest in self._contests[label])

    def _merged(self, state: State, source: Source, question: Question) -> Question:
        file, renaming = BoxesFile(self._store.folder, source.id), self._store.ledger.renaming()
        if not ((pair := file.pairs([question.image]).get(question.image)) and (model := file.described())):
            return question
        own, known = question.suggestions, state.labels.of(question.image)
        if own is None and question.model is not None:
            # A tool's order has no scores.
            shown = (box for box in question.suggested if box.by_model and not known.has_judged(box))
            own = Suggestions.of_round(question.model, dict.fromkeys(shown, 1.0), model.threshold)
        classes = renaming.of_classes(frozenset(model.classes))
        if own is not None:
            classes -= self._overtaken(state, source)
            # BAOD's model leaves out what is known already, so only on an image without boxes is the comparison fair.
            if not known.boxes:
                file.add_own(question.image, own.shown)
        if not classes:
            return question
        name, threshold = _MODEL_NAME, model.threshold
        theirs = Suggestions(name, pair.theirs).renamed(renaming).scores
        scores = {box: rescaled(score, THRESHOLD, threshold) for box, score in theirs.items() if box.name in classes}
        if own and (kept := [box for box in own.scores if box.name not in classes]):
            name = f"{name} + {own.model}"
            scores |= {box: rescaled(own.scores[box], own.threshold, threshold) for box in kept}
        both = Suggestions(name, scores, threshold)
        return on_sale(self._store, state, replace(question, suggested=both.shown, suggestions=both)) or question

    def added_to(self, state: State, question: Question) -> Question:
        """Return a question with the boxes of the user's model in place of BAOD's own, where they are ready and due."""
        try:
            if takes_suggestions(question, state) and (source := Source.of(self._store)):
                return self._merged(state, source, question)
        except InputError as error:
            self.error = str(error)
        return question

    def _unprepared(self, state: State, source: Source, questions: Iterable[Question]) -> list[Image]:
        file = BoxesFile(self._store.folder, source.id)
        model, renaming = file.described(), self._store.ledger.renaming()
        if source.kind == "predictions":
            if not model:
                raise InputError("The campaign's copy of the predictions is gone. Give `baod set --start-from` again.")
            return []
        has_seen_all_classes = model and state.all_classes <= renaming.of_classes(frozenset(model.asked))
        its_classes = renaming.of_classes(frozenset(model.classes if model else ()))
        if has_seen_all_classes and its_classes <= self._overtaken(state, source):
            return []
        keys = dict.fromkeys(question.image for question in questions if takes_suggestions(question, state))
        done, readable = file.pairs(keys), state.images.readable
        return [readable[key] for key in keys if key not in done and key in readable]

    def prepare(self, questions: Iterable[Question], run: Runner, at_most: int | None = None) -> bool:
        """Run the user's model on the images of these questions that need it. Returns whether there were any."""
        try:
            with self._store.reading() as state:
                source, settings = Source.of(self._store), state.config
                images = self._unprepared(state, source, questions)[:at_most] if source else []
            if source and images:
                work = partial(suggest_in_a_job, source, settings.get("MODEL.DEVICE"), images)
                BoxesFile(self._store.folder, source.id).add(run(Job.under(settings, work)))
        except InputError as error:
            self.error = str(error)
            return False
        self.error = None
        return bool(images)

    def added_to_order(self, questions: Sequence[Question], run: Runner) -> list[Question]:
        """Return the questions of a tool's order as `added_to` does, after running the model."""
        if not Source.of(self._store):
            return list(questions)
        self.prepare(questions, run)
        with self._store.reading() as state:
            return [self.added_to(state, question) for question in questions]
