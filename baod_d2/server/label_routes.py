"""The routes of the Labels view."""

from typing import Annotated, Any

from fastapi import APIRouter, Query

from ..annotators.page.label_browser import LabelBrowser
from .label_schemas import Correction, Labels, Undoing
from .schemas import Label


def add_label_routes(api: APIRouter, browser: LabelBrowser) -> None:
    @api.get("/labels", response_model=Labels)
    def labels(
        offset: Annotated[int, Query(ge=0)] = 0,
        limit: Annotated[int, Query(ge=1, le=200)] = 48,
        name: str | None = None,
    ) -> Any:
        return browser.page(offset, limit, name or None)

    @api.get("/labels/{key}", response_model=Label)
    def label(key: str) -> Any:
        return browser.label(key)

    @api.put("/labels/{key}", response_model=Label)
    def correct(key: str, body: Correction) -> Any:
        return browser.correct(key, body.model_dump())

    @api.post("/labels/{key}/undo", response_model=Label)
    def undo(key: str, body: Undoing) -> Any:
        return browser.undo(key, body.annotator, body.version)
