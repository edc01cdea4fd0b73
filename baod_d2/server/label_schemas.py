"""What the routes of the Labels view take and return."""

from __future__ import annotations

from typing import Annotated

from pydantic import BaseModel, Field

from .schemas import MOST_BOXES, Box, ClassName, Image, Label, Name, Number, _Body

MOST_ON_A_PAGE = 200
Waiting = Annotated[int, Field(description="Images at which the model has yet to look. Keep asking until it is 0.")]
Problem = Annotated[str | None, Field(description="Why something that needs a model is missing.")]
MadeAt = Annotated[float, Field(gt=0, description="Unix time, unchanged when sent again. It only names the batch.")]


class SuggestedLabel(Label):
    suggested: list[Box] | None = Field(None, description="What the model adds; null unless asked for, and known.")


class Labels(BaseModel):
    """Doubted ones first, and then the newest. Unfinished ones come in a fixed random order."""

    total: int
    doubted: int
    labels: list[SuggestedLabel]
    waiting: Waiting = 0
    problem: Problem = None


class Correction(_Body):
    """Either every box of the image, or every class that is in it. It is free, unless it has `seconds`."""

    annotator: Name
    version: Number = Field(description="Of the label that was shown.")
    boxes: list[Box] | None = Field(None, max_length=MOST_BOXES)
    tags: list[ClassName] | None = Field(None, max_length=MOST_BOXES)
    suggested: list[Box] = Field([], max_length=MOST_BOXES, description="A model's boxes. Those kept stay marked.")
    seconds: float | None = Field(None, ge=0, description="The active time, charged if `boxes` finish a pool image.")


class Undoing(_Body):
    annotator: Name
    version: Number = Field(description="Of the label, as the correction to undo has left it.")


class ShownObject(BaseModel):
    image: Image
    box: Box
    suggested: bool = Field(description="Whether it is the model's box, and not in the label.")
    evaluation: bool
    version: int = Field(description="Of its image's label.")


class Objects(BaseModel):
    """The oddest first."""

    total: int
    suggested: int = Field(description="How many of the `total` are the model's.")
    objects: list[ShownObject]
    uncompared: int = Field(description="Labelled images whose objects are still ordered by their shape alone.")
    waiting: Waiting
    problem: Problem


class ChosenObject(_Body):
    """As /objects gave it, with its image's key."""

    image: str
    box: Box
    suggested: bool = False
    version: Number


class Batch(_Body):
    annotator: Name
    made_at: MadeAt
    objects: list[ChosenObject] = Field(min_length=1, max_length=MOST_ON_A_PAGE)
    name: ClassName | None = Field(description="The objects' right class, or null to delete them.")
    seconds: float = Field(0, ge=0, description="The active time. The share of the model's boxes is charged.")


class BatchReceipt(BaseModel):
    repeated: bool = Field(description="Whether it had been saved before, and so changes nothing.")
    conflicts: list[int] = Field(description="Positions of the objects that were changed meanwhile, and stay so.")
    charged: float


class BatchUndoing(_Body):
    annotator: Name
    made_at: MadeAt
    images: list[str] = Field(min_length=1, max_length=MOST_ON_A_PAGE, description="The keys of the batch's images.")


class BatchUndone(BaseModel):
    conflicts: list[int] = Field(description="Positions of the images that were changed after the batch, and stay so.")
