"""The routes of the Labels view."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Response
from pydantic import StringConstraints

from ..annotators.page.crop_strip import strip_of
from ..annotators.page.label_browser import LabelBrowser
from . import label_schemas as schemas
from .route_helpers import FOR_EVER, in_turns, returning
from .schemas import Label

Offset = Annotated[int, Query(ge=0)]
Limit = Annotated[int, Query(ge=1, le=schemas.MOST_ON_A_PAGE)]
Crop = Annotated[str, StringConstraints(pattern=r"^[0-9]{1,9}(,[0-9]{1,9}){3}$")]


def add_label_routes(api: APIRouter, browser: LabelBrowser) -> None:
    sorting, decoding = in_turns(1), in_turns(2)

    @api.get("/labels", response_model=schemas.Labels)
    def labels(offset: Offset = 0, limit: Limit = 48, name: str | None = None, unfinished: bool = False) -> Any:
        return (browser.unfinished_page if unfinished else browser.page)(offset, limit, name or None)

    @api.get("/labels/{key}", response_model=schemas.SuggestedLabel, response_model_exclude_unset=True)
    def label(key: str, suggested: bool = False) -> Any:
        return browser.suggested_label(key) if suggested else browser.label(key)

    @api.put("/labels/{key}", response_model=Label)
    def correct(key: str, body: schemas.Correction) -> Any:
        return browser.correct(key, body.model_dump())

    @api.post("/labels/{key}/undo", response_model=Label)
    def undo(key: str, body: schemas.Undoing) -> Any:
        return browser.undo(key, body.annotator, body.version)

    @api.get("/objects", response_model=schemas.Objects)
    async def objects(
        name: str, source: Literal["all", "labels", "model"] = "all", offset: Offset = 0, limit: Limit = 60
    ) -> Any:
        return await sorting(browser.objects, name, source, offset, limit)

    @api.post("/objects/batches", response_model=schemas.BatchReceipt)
    def change_objects(body: schemas.Batch) -> Any:
        return browser.change_objects(body.model_dump())

    @api.post("/objects/undo", response_model=schemas.BatchUndone)
    def undo_batch(body: schemas.BatchUndoing) -> Any:
        return browser.undo_batch(body.model_dump())

    @api.get("/images/{key}/crops", **returning("image/jpeg"))
    async def crops(
        key: str,
        crop: Annotated[list[Crop], Query(max_length=schemas.MOST_ON_A_PAGE, description="x0,y0,x1,y1")],
        size: Annotated[int, Query(ge=16, le=320)] = 192,
    ) -> Response:
        corners: Any = [tuple(map(int, one.split(","))) for one in crop]
        content = await decoding(lambda: strip_of(browser.image(key), corners, size))
        return Response(content, headers={"Cache-Control": FOR_EVER}, media_type="image/jpeg")
