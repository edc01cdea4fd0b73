"""Writing a reserved order out for its annotators. It can be repeated, and never changes files that are there."""

from __future__ import annotations

import collections
import itertools
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from ... import terminal
from ...budget import ACTION_REGISTRY, Question
from ...budget.actions import task_of
from ...budget.order_file import ORDER_FILE, write_order
from ...campaign.image_files import LocatedImages, locate_images
from ...campaign.store import Store
from ...campaign.values import Order
from ...errors import InputError
from ...files import new_folder
from ...formats.annotations.task_lists import IMAGES, WRITERS, unique_stem
from ...formats.images.reading import copy_upright
from ...formats.records import Image, Task
from .. import files as servers

_MOST_ANNOTATORS = 1000


def check_destination(tool: str | None, split: int | None, questions: Iterable[Question] = ()) -> None:
    """Raise `InputError` unless these questions can be dealt to so many annotators of this tool."""
    if tool is not None and tool not in WRITERS:
        raise InputError(f"--to cannot be {tool!r}. Choose from {', '.join(WRITERS)}.")
    if split is not None and not 1 <= split <= _MOST_ANNOTATORS:
        raise InputError(f"--split is the number of annotators, from 1 to {_MOST_ANNOTATORS}, not {split}.")
    for question in questions:
        if check := ACTION_REGISTRY.get(question.action).check:
            check(question)
        if tool and not task_of(question.action):
            raise InputError(
                f"{tool} cannot ask {question.action!r}. Propose with `to={tool!r}`; or name no tool, and give the "
                "answers to `Campaign.submit`."
            )


def _dealt(questions: Iterable[Question], annotators: int) -> dict[str, list[Question]]:
    """Return the task lists: `box` and `tag`, or `box-1`, `box-2` and so on."""
    lists: dict[str, list[Question]] = {}
    dealt: collections.Counter[str] = collections.Counter()
    for question in questions:
        kind = task_of(question.action) or "box"
        lists.setdefault(f"{kind}-{dealt[kind] % annotators + 1}" if annotators > 1 else kind, []).append(question)
        dealt[kind] += 1
    return lists


def _task(store: Store, question: Question, image: Image, folder: Path, names_order: bool) -> Task:
    known, history = store.ledger.known(image.key), store.ledger.history(image.key)
    # With any class that was removed since, or the answer could not be compared with what was asked and suggested.
    question = history.question(question.number) or question
    # The order in the name tells this answer from the earlier ones about the image, which may still come late.
    is_first = question is history.questions[0] and not history.known_when_asked(question)
    stem = unique_stem(image, question.order if names_order and not is_first else None)
    # Copies, not links: a tool may write to the files that it is given.
    copy = os.path.basename(copy_upright(image.path, str(folder / stem)))
    action = "tag" if task_of(question.action) == "tag" else question.action
    only_classes = tuple(sorted(question.classes)) if known.boxed else ()
    return Task(image, copy, action, question.suggested, tuple(sorted(known.present - known.boxed)), only_classes)


def _write_lists(store: Store, number: int, questions: Sequence[Question], located: LocatedImages) -> None:
    details, images, copies = store.ledger.order_details(number), located.readable, {}
    # The orders of release 0.1 keep the names under which they were handed out.
    final, names_order = store.order_folder(number), details.get("order_in_names", False)
    classes = list(map(store.spellings.__getitem__, details["classes"]))
    with new_folder(final) as folder, terminal.progress("Copying images", len(questions)) as advance:
        for name, listed in _dealt((one for one in questions if one.image in images), details["split"]).items():
            (folder / name / IMAGES).mkdir(parents=True)
            tasks = []
            for question in listed:
                tasks.append(_task(store, question, images[question.image], folder / name / IMAGES, names_order))
                copies[question.image] = os.path.join(name, IMAGES, tasks[-1].file_name)
                advance(1)
            steps = WRITERS[details["tool"]](folder / name, f"{final.name}/{name}", tasks, classes, final.parent)
            (folder / name / "README.txt").write_text(steps, encoding="utf-8", errors="backslashreplace")
        write_order(folder / ORDER_FILE, questions, located.paths, copies)


def deal_again(store: Store, number: int, tool: str | None, split: int | None) -> list[str]:
    """Have the open questions written anew, if the tool or the number of annotators changes. Returns warnings."""
    details, folder, warnings = store.ledger.order_details(number), store.order_folder(number), []
    wanted = {"tool": tool or details["tool"], "split": split or details["split"]}
    if wanted.items() <= details.items():
        return []
    check_destination(tool, split, store.ledger.open_questions(number))
    with store.writing():
        if folder.exists():
            # The earlier lists may hold saved work, which `ingest` still finds there.
            places = (folder.with_name("earlier") / f"{folder.name}-{deal}" for deal in itertools.count(1))
            place = next(place for place in places if not place.exists())
            place.parent.mkdir(exist_ok=True)
            folder.rename(place)
            warnings.append(f"order {number} is dealt again; its earlier task lists are in {place}")
        earlier_tools = [*details.get("earlier_tools", ()), details["tool"]]
        store.ledger.set_order_details(number, details | wanted | {"earlier_tools": earlier_tools})
    return warnings


def hand_out(store: Store, number: int, is_new: bool, warnings: list[str]) -> Order:
    """Return an order, after writing and sending its task lists if they are missing. The caller holds its lock."""
    details, located, folder, pages = store.ledger.order_details(number), locate_images(store), None, []
    paths = located.paths
    questions = [replace(question, path=paths[question.image]) for question in store.ledger.open_questions(number)]
    if tool := details["tool"]:
        folder, deal = store.order_folder(number), len(details.get("earlier_tools", ())) + 1
        if not folder.exists():
            _write_lists(store, number, questions, located)
        pages = servers.push(tool, store.ledger.setting("id"), store.folder.name, number, folder, deal)
    return Order(questions, warnings, number=number, tool=tool, folder=folder, pages=pages, is_new=is_new)
