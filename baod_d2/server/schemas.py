"""What the API takes and returns. Coordinates are pixels of the whole upright image, and times are seconds."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StringConstraints

from ..campaign.classes import LONGEST_CLASS_NAME, is_visible

MOST_BOXES = 5000
MOST_QUESTIONS = 100

_LONGEST_NAME = 60


def _checked_name(name: str) -> str:
    if not 1 <= len(name := name.strip()) <= _LONGEST_NAME:
        raise ValueError(f"A name has 1 to {_LONGEST_NAME} characters.")
    if not is_visible(name):
        raise ValueError("A name cannot hold line breaks or invisible characters.")
    return name


Name = Annotated[str, AfterValidator(_checked_name), Field(description=f"Of up to {_LONGEST_NAME} characters.")]
ClassName = Annotated[str, StringConstraints(min_length=1, max_length=LONGEST_CLASS_NAME, pattern=r"^[^\p{Cc}]+$")]
Stage = Literal["boxed", "lacking_classes", "partly_boxed", "tagged"]
Number = Annotated[int, Field(ge=0, lt=2**53)]
ModelKind = Literal["round", "final"]
Action = Literal["box", "upgrade", "correct", "tag", "tag_class", "verify", "pick", "click"]


class _Body(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


class Box(_Body):
    """`score` is the model's confidence in a suggestion. A box that a person gave or accepted has none."""

    name: ClassName
    x0: float
    y0: float
    x1: float
    y1: float
    score: float | None = None


class Point(_Body):
    name: ClassName
    x: float
    y: float


class Image(BaseModel):
    """Its pixels are at /api/images/{key}. `name` is the file's, without its folder."""

    key: str
    name: str
    width: int
    height: int


class Question(BaseModel):
    id: int
    action: Action
    group: str = Field(description="Neighbours with the same group have one action and class, and can share a grid.")
    image: Image
    classes: list[str] = Field(description="Those that it asks about: one for tag_class, verify and pick.")
    boxes: list[Box] = Field(description="The one to verify; those to pick from; or those to start boxing from.")
    threshold: float = Field(description="When boxing, suggestions with a lower score are hidden at first.")
    points: list[Point] = Field(description="Objects that are known to be there, and have no box yet.")
    present: list[str] = Field(description="Classes that are known to be in the image.")
    evaluation: bool = Field(description="The image measures the detector, and so gets no suggestions.")
    seconds: float = Field(description="What it is expected to take.")
    version: int = Field(description="Of the label that it shows.")


class Reply(_Body):
    """The one field that the question's action needs, or `skip`."""

    boxes: list[Box] | None = Field(None, max_length=MOST_BOXES, description="box, upgrade, correct: every box.")
    tags: list[ClassName] | None = Field(None, max_length=MOST_BOXES, description="tag: the classes present.")
    present: bool | None = Field(None, description="tag_class")
    verdict: Literal["yes", "no", "loose", "class"] | None = Field(None, description="verify")
    name: ClassName | None = Field(None, description='With the verdict "class": the right one.')
    choice: int | None = Field(None, ge=-1, description="pick: a position in the question's boxes, or -1 for none.")
    points: list[Point] | None = Field(None, max_length=MOST_BOXES, description="click: one on each object.")
    skip: bool = False


class Answer(Reply):
    question: Number
    seconds: float = Field(ge=0, description="The active time. Those on a grid share the grid's.")
    made_at: float = Field(gt=0, description="Unix time, unchanged when sent again. It only names the answer.")
    version: Number | None = Field(None, description="Of the label that was on the screen; by default the question's.")
    threshold: float | None = Field(None, ge=0, le=1, description="The confidence from which suggestions were shown.")
    alike: list[Box] = Field([], max_length=MOST_BOXES, description="Those of `boxes` that /alike has suggested.")


class Answers(_Body):
    annotator: Name
    answers: list[Answer] = Field(min_length=1, max_length=MOST_QUESTIONS)


class Budget(BaseModel):
    """`left` is `total` less `spent` and what other tools have on order. It is never negative."""

    total: float
    spent: float
    ordered: float
    left: float
    hourly_rate: float | None


class Doubt(BaseModel):
    reason: str
    box: Box | None


class Label(BaseModel):
    image: Image
    boxes: list[Box]
    points: list[Point]
    present: list[str]
    boxed: bool = Field(description="Whether `boxes` holds every object of every class.")
    evaluation: bool
    doubt: Doubt | None
    version: int
    annotator: str | None = Field(description="Who has changed it last, where that is known.")
    stage: Stage | None = Field(description="Under which of the `Counts` it is; null if nothing is known.")
    lacking: list[str] = Field(description="The classes whose objects are not all boxed.")


class Receipt(BaseModel):
    """Every outcome is final: the answer need not be sent again. Only "refused" means that it is not kept."""

    question: int
    outcome: Literal["saved", "corrected", "skipped", "repeated", "conflict", "refused"]
    charged: float
    message: str | None = None
    version: int | None = Field(None, description="Of the label after this answer, to send with the next one.")
    label: Label | None = Field(None, description="In a conflict, the label that stands.")


class Receipts(BaseModel):
    receipts: list[Receipt]
    budget: Budget


class LeaseRequest(_Body):
    annotator: Name
    keep: list[Number] = Field([], max_length=10 * MOST_QUESTIONS, description="Questions on screen, or being saved.")
    renewable: list[Number] = Field(
        [], max_length=10 * MOST_QUESTIONS, description="Those of `keep` that may come back with newer suggestions."
    )


class Lease(BaseModel):
    """All that the annotator holds now, in the order in which to ask."""

    questions: list[Question]
    empty: Literal["waiting", "budget", "missing", "done"] | None = Field(description="Why there are no questions.")
    ends_in: float
    budget: Budget


class Leaving(_Body):
    annotator: Name


class Answered(BaseModel):
    question: Question
    reply: Reply
    made_at: float


class Learning(BaseModel):
    """What goes on behind the page. `message` says it in a sentence."""

    phase: Literal["starting", "features", "idle", "training", "choosing", "final", "failed"]
    message: str
    error: str | None = Field(description="Why the last training failed, until one succeeds.")
    round: int | None = Field(
        description="The number of the last round; 0 with a final fit alone, null without a model."
    )
    is_final: bool = Field(description="Whether the published model is a final fit.")
    progress: float | None = Field(description="Of this phase, from 0 to 1, where it is known.")
    seconds_left: float | None = Field(description="Of what `message` names, where it is known.")
    first_boxed_images: int = Field(description="How many boxed images start the first training, at the latest.")


class Model(BaseModel):
    """The last round's model, or the final fit."""

    kind: ModelKind
    name: str
    is_current: bool = Field(description="Whether it has seen all labels, under today's classes and settings.")
    unseen_labels: int | None = Field(description="How many images were labelled or changed since, if that is known.")
    other_classes: bool = Field(description="Whether the classes have changed since.")


class Counts(BaseModel):
    """All labelled images, by their stage. `evaluation` is how many of them measure the detector."""

    labelled: int
    boxed: int
    lacking_classes: int = Field(description="Boxed, but not for every class.")
    partly_boxed: int
    tagged: int
    evaluation: int
    boxes: int


class State(BaseModel):
    id: str = Field(description="Of the campaign, to keep what a browser stores apart from that of others.")
    name: str
    shared: bool = Field(description="Whether others may be at work too, so that everyone needs a name.")
    classes: list[str]
    renamed: dict[str, str] = Field(description="Each earlier name of a class, with today's.")
    budget: Budget
    counts: Counts
    images: int
    boxed_images: int
    tagged_images: int
    partly_boxed_images: int
    annotators: list[str] = Field(description="Those who hold questions now.")
    learning: Learning
    models: list[Model] = Field(description="Those that can be tried and downloaded, the one to prefer first.")
    one_click: bool = Field(description="Whether /outlines is on offer.")
    learns_at_once: bool = Field(description="Whether suggestions learn from each answer, and /alike is on offer.")
    label_formats: list[str]
    warnings: list[str]


class NewBudget(_Body):
    total: float | Annotated[str, StringConstraints(max_length=40)] = Field(description='Seconds, or as in "2h30m".')
    ask_if_spent: bool = Field(False, description="Refuse a total below what is spent, with a question to show.")


class NewClass(_Body):
    name: ClassName


class CurvePoint(BaseModel):
    """Points of one `series` were scored on the same evaluation labels."""

    hours: float
    map: float
    low: float
    high: float
    series: int


class ClassProgress(BaseModel):
    name: str
    boxes: int
    images: int
    map: float | None
    interval: list[float] | None
    withheld: str | None = Field(description="Why there is no figure.")


class Work(BaseModel):
    """Of one annotator, or of one action."""

    name: str
    answers: int
    seconds: float


class Agreement(BaseModel):
    """Over the questions that two people answered. `agreement` is from 0 to 1."""

    action: str
    pairs: int
    agreement: float


class PrecisionAndRecall(BaseModel):
    """From 0 to 100, with 90% intervals. They are null while there are too few examples."""

    precision: float | None = Field(None, description="How many of 100 boxes of the model are right.")
    recall: float | None = Field(None, description="How many of 100 objects it finds.")
    precision_interval: list[float] | None = None
    recall_interval: list[float] | None = None


class ClassQuality(PrecisionAndRecall):
    objects: int


class Confusion(BaseModel):
    name: str
    taken_for: str
    times: int


class Quality(BaseModel):
    """What lies behind precision and recall: images that the model predicted before it learnt from them."""

    model: Literal["detector", "quick learner"] | None
    images: int
    chosen_images: int = Field(description="Those of the images that fill in while random ones are few.")
    objects: int
    classes: dict[str, ClassQuality]
    mistakes: dict[str, int] | None
    worst_class: str | None
    confusion: Confusion | None
    more_time_pays: bool | None
    withheld: str | None
    summary: list[str] = Field(description="All of it in sentences for the annotator.")


class Progress(PrecisionAndRecall):
    """mAP is from 0 to 100, with 90% intervals. Where a figure is null, a field ending in `withheld` says why."""

    curve: list[CurvePoint]
    map: float | None
    map_interval: list[float] | None
    map_withheld: str | None
    pooled_classes: int = Field(
        0, description="So many rare classes are scored together, which makes `map` an estimate."
    )
    gain_of_an_hour: float | None
    gain_withheld: str | None
    evaluation_images: int
    classes: list[ClassProgress]
    annotators: list[Work]
    actions: list[Work]
    agreement: list[Agreement]
    quality: Quality | None = None
    goal: Literal["detector", "labels"] = "detector"
    errors_left: int | None = Field(None, description="The corrections that the model's labels of the rest would need.")
    errors_left_interval: list[int] | None = None


class Click(_Body):
    x: float
    y: float
    crop: tuple[Number, Number, Number, Number] | None = Field(None, description="x0, y0, x1, y1 of the part in view.")


class Outline(BaseModel):
    x0: float
    y0: float
    x1: float
    y1: float
    score: float


class Outlines(BaseModel):
    """The likeliest first."""

    boxes: list[Outline]


class Example(_Body):
    like: Box = Field(description="The box that has just been drawn.")
    others: list[Box] = Field(
        [], max_length=MOST_BOXES, description="On screen or deleted: their objects are left out."
    )


class Alike(BaseModel):
    """Suggestions of the example's class, the likeliest first."""

    boxes: list[Box]


class Detected(BaseModel):
    """On the upright photo. Boxes under their thresholds are there for a slider."""

    width: int
    height: int
    boxes: list[Box]
    threshold: float
    thresholds: dict[str, float] = Field(description="The score from which each class counts, as in the downloads.")


class TrainingRequest(_Body):
    final: bool = False
    minutes: float | None = Field(None, gt=0, le=7 * 24 * 60, description="A limit for the final fit.")


class Problem(BaseModel):
    """The body of every error. `message` is a sentence for the annotator."""

    code: Literal[
        "invalid",
        "token",
        "forbidden",
        "not_found",
        "conflict",
        "other_campaign",
        "too_large",
        "busy",
        "unavailable",
        "failed",
    ]
    message: str
