"""What the routes of the Labels view take and return."""

from __future__ import annotations

from pydantic import BaseModel, Field

from .schemas import MOST_BOXES, Box, ClassName, Label, Name, Number, _Body


class Labels(BaseModel):
    """Doubted ones first, and then the newest."""

    total: int
    doubted: int
    labels: list[Label]


class Correction(_Body):
    """Either every box of the image, or every class that is in it. It is free."""

    annotator: Name
    version: Number = Field(description="Of the label that was shown.")
    boxes: list[Box] | None = Field(None, max_length=MOST_BOXES)
    tags: list[ClassName] | None = Field(None, max_length=MOST_BOXES)


class Undoing(_Body):
    annotator: Name
    version: Number = Field(description="Of the label, as the correction to undo has left it.")
