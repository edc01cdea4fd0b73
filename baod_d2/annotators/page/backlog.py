"""Which questions come next: those given back, second opinions, the evaluation set, the plan, or random images."""

from __future__ import annotations

import collections
import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from ...budget import ACTION_REGISTRY, Costs, Question
from ...budget.actions import BOX, UPGRADE, task_of
from .mirror import Mirror
from .plan import Planned

# Those that the page can ask.
ACTIONS = ("box", "upgrade", "correct", "tag", "tag_class", "verify", "pick", "click")
# Nothing else is asked until so many images have boxes, since the first suggestions wait for them.
FIRST_BOXED_IMAGES = 15
_GRID = 9
_SECONDS_OF_ONE_KIND = 150
_MOST_SECOND_OPINIONS = 5

# Tries to lease a question. `None` says that it is not for this annotator, and false that it is for nobody.
Take = Callable[[Planned], bool | None]


def group_of(question: Question) -> str:
    """Questions of one group can share a grid."""
    if ACTION_REGISTRY.get(question.action).of == "image":
        return question.action
    return f"{question.action}:{min((box.name for box in question.suggested), default=min(question.classes or ['']))}"


def _by_class(plan: list[Planned]) -> list[Planned]:
    """In grids of one class, each at the place of its first question."""
    grids, filling = list[list[Planned]](), dict[str, list[Planned]]()
    for planned in plan:
        group = group_of(planned.question)
        if len(filling.get(group, ())) in (0, _GRID):
            filling[group] = []
            grids.append(filling[group])
        filling[group].append(planned)
    return list(itertools.chain.from_iterable(grids))


class _Lane:
    """Questions of one kind, in their order."""

    def __init__(self, items: Iterable[Planned | str] = ()) -> None:
        self.items = collections.deque(items)
        self.length = len(self.items)

    @property
    def used(self) -> float:
        return 1 - len(self.items) / self.length


@dataclass
class _Streak:
    kind: str = ""
    seconds: float = 0.0


class Backlog:
    """It may hold questions that are no longer on sale: they are dropped when their turn comes."""

    def __init__(self, mirror: Mirror, costs: Costs) -> None:
        self.mirror, self.costs, self.evaluation_has_time = mirror, costs, True
        self._plan: dict[str, _Lane] = {}
        self._returned, self._random, self._evaluation = _Lane(), _Lane(), _Lane()
        self._second_opinions: collections.deque[tuple[str, Planned]] = collections.deque(maxlen=_MOST_SECOND_OPINIONS)
        self._streaks = collections.defaultdict[str, _Streak](_Streak)
        self._listed_at: tuple[object, ...] = (None, None)
        self._given_back = 0

    def follow(self, plan: list[Planned]) -> None:
        kinds = collections.defaultdict[str, list[Planned]](list)
        for planned in plan:
            if planned.question.action in ACTIONS and planned.question.image in self.mirror.images:
                kinds[planned.question.action].append(planned)
        self._plan = {kind: _Lane(_by_class(questions)) for kind, questions in kinds.items()}
        self._returned = _Lane()

    @property
    def plan_left(self) -> float:
        """The part of the plan that has not been asked yet."""
        lanes = self._plan.values()
        return sum(len(lane.items) for lane in lanes) / max(sum(lane.length for lane in lanes), 1)

    def give_back(self, questions: list[Planned], ask_next: bool) -> None:
        """Without `ask_next`, their images are asked about again in their turn."""
        self._given_back += len(questions)
        if ask_next:
            self._returned.items.extend(questions)
        else:
            images = [one.question.image for one in reversed(questions) if task_of(one.question.action) == "box"]
            for key in images:
                (self._evaluation if key in self.mirror.evaluation else self._random).items.appendleft(key)

    def ask_someone_else(self, annotator: str, answered: Planned) -> None:
        self._second_opinions.append((annotator, answered))

    def _list_images(self, used_up: bool) -> None:
        """It goes through the whole pool, so it waits until the images change or the last list is used up."""
        mirror = self.mirror
        now = (mirror.generation, len(mirror.evaluation_to_box)), mirror.last_answer, mirror.ordered_by_tools
        if now[0] != self._listed_at[0] or (used_up and (*now, self._given_back) != self._listed_at):
            self._listed_at = (*now, self._given_back)
            keys = [key for key in mirror.pool if key not in mirror.finished]
            # As in a first order, tags that show an object come first. Images that lack only a new class come last.
            rank = {key: 2 if one.boxed else 0 if one.present else 1 for key, one in mirror.known.items()}
            self._random = _Lane(sorted(keys, key=lambda key: rank.get(key, 1)) if rank else keys)
            self._evaluation = _Lane(key for key in mirror.evaluation_to_box if key not in mirror.finished)

    def _planned(self, item: Planned | str) -> Planned:
        if isinstance(item, Planned):
            return item
        action = UPGRADE if self.mirror.of(item).searched else BOX
        return Planned(Question(item, action.name, self.costs.price(action.name), 0.0))

    def _take_from(self, lane: _Lane, take: Take) -> float:
        """One question or, of those that take one key, a grid. Returns their seconds."""
        taken, passed = list[Question](), []
        while lane.items and len(taken) < _GRID:
            planned = self._planned(lane.items[0])
            if taken and (task_of(taken[0].action) == "box" or group_of(planned.question) != group_of(taken[0])):
                break
            item, outcome = lane.items.popleft(), take(planned)
            if outcome:
                taken.append(planned.question)
            elif outcome is None:
                passed.append(item)
                if taken:
                    break
        lane.items.extendleft(reversed(passed))
        return sum(max(question.seconds, 1e-3) for question in taken)

    def _evaluation_is_due(self) -> bool:
        """So that the set is whole halfway through the budget, or through the pool."""
        mirror = self.mirror
        if (
            not (self._evaluation.items and self.evaluation_has_time)
            or mirror.images_to_learn_from < FIRST_BOXED_IMAGES
        ):
            return False
        progress = max(mirror.spent / mirror.budget, len(mirror.finished) / len(mirror.images))
        return 1 - len(self._evaluation.items) / len(mirror.evaluation_to_box) < 2 * progress

    def _lanes(self, streak: _Streak) -> Iterator[tuple[str, _Lane]]:
        yield streak.kind, self._returned
        if streak.kind in self._plan and streak.seconds < _SECONDS_OF_ONE_KIND:
            yield streak.kind, self._plan[streak.kind]
        if self._evaluation_is_due():
            yield "evaluation", self._evaluation
        # A plan is seldom finished before the next one comes, so its kinds advance together.
        yield from sorted(self._plan.items(), key=lambda pair: pair[1].used)
        for used_up in (False, True):
            self._list_images(used_up)
            yield "random", self._random
            yield "evaluation", self._evaluation

    def next_for(self, annotator: str, take: Take, take_again: Take) -> bool:
        """Lease the annotator's next question or grid, if there is any."""
        self._list_images(False)
        for entry in self._second_opinions:
            if entry[0] != annotator and take_again(entry[1]):
                self._second_opinions.remove(entry)
                return True
        streak = self._streaks[annotator]
        for kind, lane in self._lanes(streak):
            if seconds := self._take_from(lane, take):
                streak.kind, streak.seconds = kind, seconds + streak.seconds * (kind == streak.kind)
                return True
        return False
