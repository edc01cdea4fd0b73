"""Saving one image's whole label under Labels, and undoing that. The caller of each function holds a transaction."""

from __future__ import annotations

from dataclasses import replace

from ...budget import Question
from ...budget.actions import BOX, CORRECT, TAG
from ...budget.knowledge import NOTHING_KNOWN
from ...budget.origins import marked_like, restored
from ...budget.questions import CONFIRM, Answer
from ...campaign.answering import Outcome, accept, decide, facts_of
from ...campaign.state import State
from ...campaign.store import Store
from ...errors import InputError
from .errors import ConflictError
from .question_server import chargeable_seconds
from .replies import Reply, image_of, read_boxes

CHANGED_MEANWHILE = "Someone has changed this label meanwhile. Load it again."
UNDO = "undo"


def require_budget(state: State) -> None:
    if not state.budget.left_for_the_page:
        raise ConflictError("The budget is spent, and checking the model's boxes is charged. Raise the budget first.")


def taking_back(answer: Answer, annotator: str) -> Answer:
    """Return the event that withdraws an answer, along with any others to its question."""
    question = answer.question or answer.number
    return Answer(answer.image, UNDO, NOTHING_KNOWN, 0, question, correction=True, annotator=annotator, replaces=True)


def correct(store: Store, key: str, correction: Reply) -> Outcome:
    """Take a whole label: as a free correction or, if it has `seconds` and finishes a pool image, as a paid answer."""
    state = store.state
    image, known = image_of(state, key), state.labels.of(key)
    if (correction.get("boxes") is None) == (correction.get("tags") is None):
        raise InputError("A correction has either `boxes` or `tags`.")
    is_timed = correction.get("seconds") is not None and correction.get("boxes") is not None
    is_paid = is_timed and key not in state.labels.finished and key not in state.evaluation
    if not (known or is_paid):
        raise ConflictError("This image has no label to correct. It is labelled when its question comes.")
    question = Question(key, TAG.name, 0.0, classes=state.all_classes)
    if (said := correction.get("tags")) is None:
        question = replace(question, action=BOX.name)
        suggested = (replace(box, by_model=True) for box in read_boxes(correction.get("suggested") or (), image))
        boxes = marked_like(restored(read_boxes(correction["boxes"], image), known.boxes), suggested)
        # A score says that nobody has checked the box.
        said = [replace(box, score=None) for box in boxes]
    try:
        facts = facts_of(store.ledger, question, said, image)
    except InputError as error:
        raise InputError(str(error).removeprefix(f"{image.path}: ")) from None
    if (after := known.plus(facts)).present != facts.present:
        name = min(after.present ^ facts.present)
        raise InputError(f"Tags cannot overrule what the image's boxes say of {name!r}. Correct its boxes.")
    is_unchanged = set(after.boxes) == set(known.boxes) and after.present == known.present
    action = CONFIRM if is_unchanged else question.action
    answer = Answer(key, action, facts, correction=True, annotator=correction["annotator"], seen=correction["version"])
    # One that is in conflict is not charged, since it may be sent again to overrule the other.
    if is_paid and decide(store.ledger, store.ledger.history(key), answer).outcome is not Outcome.CONFLICT:
        require_budget(state)
        seconds = chargeable_seconds(correction["seconds"], CORRECT.name, facts)
        answer = replace(answer, action=CORRECT.name, correction=False, seconds=seconds)
    return accept(store.ledger, answer).outcome


def undo(store: Store, key: str, annotator: str, version: int) -> None:
    """Take back the save that made this version of a label. What it was charged stays spent."""
    history = store.ledger.history(image_of(store.state, key).key)
    if version != history.version:
        raise ConflictError(CHANGED_MEANWHILE)
    last = history.answers[-1] if history.answers else None
    is_from_labels = last and last.question is None and last.source is None
    if not (last and is_from_labels and (last.correction or last.action == CORRECT.name)):
        raise ConflictError("Only the last save in Labels can be undone.")
    store.ledger.record(replace(taking_back(last, annotator), seen=version))
