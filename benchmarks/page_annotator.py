"""A simulated annotator who asks for questions and answers them as the page does, for `sitting.py`."""

import collections

import common  # noqa: F401  (puts the package on the path)
from baod_d2.annotators.page.replies import Asked, box_fields, reply_from
from baod_d2.annotators.simulated import simulated_reply
from baod_d2.budget import Box
from baod_d2.budget.actions import task_of
from baod_d2.budget.actions.person import AnnotatorErrors, SimulatedPerson
from baod_d2.budget.actions.verify import LOOSE, NO, YES, judge
from baod_d2.campaign.answering import facts_of
from baod_d2.campaign.rounds import last_finished_round
from two_cores import in_a_thread

# All of these are assumptions. Renaming a suggestion takes a second verdict.
LOOK, DRAW, VERDICT, CLICK, PICK, CLASS_TAG = 3.0, 7.0, 1.5, 2.4, 2.5, 1.0
# After drawing a box, the annotator waits at most so long for those like it.
PATIENCE = 1.5
TICK, SECONDS_BETWEEN_LEASES = 0.25, 1
NAME = "Simulated"


class Sitting:
    """The annotator, and the page's way of asking for questions."""

    def __init__(self, live, machine, truth, seed, asks_for_alike):
        self.live, self.machine, self.truth, self.seed = live, machine, truth, seed
        self.asks_for_alike = asks_for_alike
        self.spent = collections.Counter()
        self.counts = collections.Counter()
        self.images_before_a_kept_suggestion = None
        self.seconds_to_learn, self.seconds_for_alike = [], []
        self.rounds = {}
        self._held, self._leased_at = [], 0.0
        self._on_screen, self._is_untouched = None, False
        self._unlearnt = collections.deque()

    def lease(self):
        """Top up the questions. As on the page, an untouched one without suggestions may come back with some."""
        current, later = self._on_screen, self._held[:1]
        is_bare = current and self._is_untouched and not self.shown(current)
        keep = [one["id"] for one in (current, *later) if one]
        leased = self.live.questions.lease(NAME, keep, keep if is_bare or not current else keep[1:])["questions"]
        if current:
            same = [one for one in leased if (one["image"], one["group"]) == (current["image"], current["group"])]
            self._on_screen = next((one for one in same if one["id"] == current["id"]), same[0] if same else current)
        self._held = sorted(
            (one for one in leased if one is not self._on_screen), key=lambda one: one["id"] not in keep
        )
        self._leased_at = self.machine.seconds

    def _note_what_is_learnt(self):
        """An answer is learnt from once a held question has suggestions from a model that has seen it."""
        ledger = self.live.store.ledger
        held = (ledger.question(one["id"]) for one in (self._on_screen, *self._held) if one)
        names = [one.suggestions.model for one in held if one.suggestions]
        seen = max((int(name.split()[1].split(".")[0]) for name in names if name.startswith("quick")), default=0)
        while self._unlearnt and self._unlearnt[0][0] <= seen:
            self.seconds_to_learn.append(self.machine.seconds - self._unlearnt.popleft()[1])

    def spend(self, purpose, seconds):
        self.spent[purpose] += seconds
        while seconds > 1e-9:
            self.machine.tick(min(seconds, TICK))
            seconds -= TICK
            self.rounds.setdefault(last_finished_round(self.live.folder), self.machine.seconds)
            if self.machine.seconds >= self._leased_at + SECONDS_BETWEEN_LEASES:
                self.lease()
                with self.live.store.reading():
                    self._note_what_is_learnt()

    @staticmethod
    def shown(question):
        boxes = (one for one in question["boxes"] if one["score"] is not None and one["score"] >= question["threshold"])
        return [Box(*(one[field] for field in ("name", "x0", "y0", "x1", "y1"))) for one in boxes]

    def _judge(self, person, suggestions, undrawn, source):
        """Return the suggestions that stay, and take their objects out of `undrawn`."""
        kept = []
        for box in suggestions:
            verdict, taken_for = judge(person, box, undrawn)
            fate = "kept" if verdict == YES else "deleted" if verdict in (NO, LOOSE) else "renamed"
            self.counts[f"{source} {fate}"] += 1
            self.spend(f"{fate} suggestions", VERDICT * (2 if fate == "renamed" else 1))
            if fate != "deleted":
                kept.append(box if fate == "kept" else Box(verdict[1], *box.corners))
                if self.images_before_a_kept_suggestion is None:
                    self.images_before_a_kept_suggestion = self.counts["boxed images"]
                if taken_for:
                    undrawn.remove(taken_for)
        return kept

    def _ask_for_alike(self, key, example, others):
        asked_at = self.machine.seconds

        def ask():
            found = self.live.alike(key, box_fields(example), list(map(box_fields, others)))["boxes"]
            self.seconds_for_alike.append(self.machine.seconds + TICK - asked_at)
            return self.shown({"boxes": found, "threshold": 0})

        call = in_a_thread(ask)
        self.machine.quick.calls = [call]
        while not call.done() and self.machine.seconds < asked_at + PATIENCE:
            self.spend("waiting", TICK)
        return call

    def box(self, image):
        self.spend("looking", LOOK)
        self._is_untouched = False
        question = self._on_screen
        person = SimulatedPerson(image.key, image, self.truth[image.key].boxes, AnnotatorErrors(), self.seed)
        undrawn = [box for box in person.truth if box.name in question["classes"]]
        given = [one | {"score": 1} for one in question["boxes"] if one["score"] is None]
        boxes = self.shown({"boxes": given, "threshold": 0})
        for _, taken_for in (judge(person, box, undrawn) for box in boxes):
            if taken_for:
                undrawn.remove(taken_for)
        seen, alike, call = boxes + self.shown(question), [], None
        boxes += self._judge(person, self.shown(question), undrawn, "model's")
        while undrawn:
            self.spend("drawing", DRAW)
            drawn = undrawn.pop(0)
            self.counts["drawn"] += 1
            boxes.append(drawn)
            seen.append(drawn)
            if self.asks_for_alike and not question["evaluation"]:
                call = call or self._ask_for_alike(image.key, drawn, seen)
            if call and call.done():
                alike += call.result()
                seen += call.result()
                boxes += self._judge(person, call.result(), undrawn, "alike")
                call = None
        self.counts["boxed images"] += 1
        return {"boxes": list(map(box_fields, boxes)), "alike": list(map(box_fields, alike))}

    def reply_briefly(self, image):
        """Answer a question that is not one to box."""
        self._is_untouched = False
        store = self.live.store
        with store.reading():
            asked = Asked.read(store.ledger, store.ledger.question(self._on_screen["id"]))
            said = simulated_reply(asked.shown, image, self.truth[image.key].boxes, AnnotatorErrors(), self.seed)
            facts = facts_of(store.ledger, asked.shown, said, image)
        seconds = {"tag": LOOK, "tag_class": CLASS_TAG, "verify": VERDICT, "pick": PICK}
        self.spend(asked.kind, seconds.get(asked.kind) or LOOK + CLICK * len(facts.points))
        return reply_from(asked, facts)

    def answer_next(self, end):
        """Answer one question, unless the sitting ends first. Returns whether it may go on."""
        if not self._held:
            self.lease()
        if not self._held:
            return False
        question = self._on_screen = self._held.pop(0)
        self._is_untouched = True
        self.lease()
        started, before = self.machine.seconds, (self.spent.copy(), self.counts.copy())
        image = self.live.image(question["image"]["key"])
        reply = self.box(image) if task_of(question["action"]) == "box" else self.reply_briefly(image)
        if self.machine.seconds > end:
            self.spent, self.counts = before
            self.spent["unfinished"] = end - started
            return False
        if question["evaluation"]:
            self.counts["evaluation images"] += 1
        timing = {"seconds": self.machine.seconds - started, "made_at": self.machine.clock()}
        [receipt] = self.live.questions.answer(NAME, [{"question": self._on_screen["id"], **reply, **timing}])[
            "receipts"
        ]
        assert receipt["outcome"] in ("saved", "skipped"), receipt
        if reply.get("boxes") and not question["evaluation"]:
            self._unlearnt.append((receipt["version"], self.machine.seconds))
        self._on_screen = None
        print(f"{self.machine.seconds:5.0f} s  {question['action']:9} {dict(self.counts - before[1])}", flush=True)
        return True
