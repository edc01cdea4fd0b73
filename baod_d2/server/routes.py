"""The routes under /api. Each hands its request to the live campaign."""

import os
from collections.abc import Callable
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, Response

from ..annotators.page.campaign import LiveCampaign
from ..annotators.page.errors import OtherCampaignError
from ..annotators.page.pictures import jpeg_of
from . import schemas
from .export_routes import add_export_routes
from .label_routes import add_label_routes
from .route_helpers import FOR_EVER, binary, in_turns, returning

_CROP = r"^-?[0-9]{1,9}(,-?[0-9]{1,9}){3}$"


def _add_annotating(api: APIRouter, live: LiveCampaign, state: Callable[[], Any]) -> None:
    api.get("/state", response_model=schemas.State)(state)

    @api.post("/questions", response_model=schemas.Lease)
    def lease_questions(body: schemas.LeaseRequest) -> Any:
        return live.questions.lease(body.annotator, body.keep, body.renewable)

    @api.post("/answers", response_model=schemas.Receipts)
    def answer(body: schemas.Answers) -> Any:
        return live.questions.answer(body.annotator, [one.model_dump() for one in body.answers])

    @api.post("/leave", status_code=204)
    def leave(body: schemas.Leaving) -> None:
        live.questions.leave(body.annotator)

    @api.get("/history", response_model=list[schemas.Answered])
    def history(annotator: schemas.Name, limit: Annotated[int, Query(ge=1, le=schemas.MOST_QUESTIONS)] = 20) -> Any:
        return live.questions.history(annotator, limit)

    @api.put("/budget", response_model=schemas.State)
    def set_budget(body: schemas.NewBudget) -> Any:
        live.set_budget(body.total, body.ask_if_spent)
        return state()

    @api.post("/classes", response_model=schemas.State)
    def add_class(body: schemas.NewClass) -> Any:
        live.add_class(body.name)
        return state()


def _add_images(api: APIRouter, live: LiveCampaign) -> None:
    decoding, waiting = in_turns(min(os.cpu_count() or 1, 4) + 1), in_turns(32)

    @api.get("/images/{key}", **returning("image/jpeg"))
    async def image(
        key: str,
        size: Annotated[int, Query(ge=16, le=8192)] = 2048,
        crop: Annotated[str | None, Query(pattern=_CROP, description="x0,y0,x1,y1")] = None,
    ) -> Response:
        corners: Any = crop and tuple(map(int, crop.split(",")))
        content = await decoding(lambda: jpeg_of(live.image(key), size, corners))
        return Response(content, headers={"Cache-Control": FOR_EVER}, media_type="image/jpeg")

    @api.post("/images/{key}/warm", status_code=202)
    def warm(key: str) -> None:
        live.assistant.warm(key)

    @api.post("/images/{key}/outlines", response_model=schemas.Outlines)
    async def outlines(key: str, body: schemas.Click) -> Any:
        return await waiting(live.assistant.outlines, key, body.x, body.y, body.crop)

    @api.post("/images/{key}/alike", response_model=schemas.Alike)
    async def alike(key: str, body: schemas.Example) -> Any:
        return await waiting(live.alike, key, body.like.model_dump(), [one.model_dump() for one in body.others])


def _add_results(api: APIRouter, live: LiveCampaign, state: Callable[[], Any]) -> None:
    summing, detecting = in_turns(1), in_turns(2)

    @api.get("/progress", response_model=schemas.Progress)
    async def progress() -> Any:
        return await summing(live.progress)

    @api.post("/detect", response_model=schemas.Detected, openapi_extra={"requestBody": binary("image/*")})
    async def detect(request: Request, model: schemas.ModelKind | None = None) -> Any:
        content = await request.body()
        return await detecting(live.assistant.detect, live.model_file(model), content)

    @api.post("/training", status_code=202, response_model=schemas.State)
    def train(body: schemas.TrainingRequest) -> Any:
        live.train(body.final, body.minutes)
        return state()

    @api.delete("/training", response_model=schemas.State)
    def stop_final_fit() -> Any:
        live.learner.stop_final()
        return state()


def routes(live: LiveCampaign, shared: bool) -> APIRouter:
    """Return the API's routes. A `shared` server may have several people at work."""

    async def require_this_campaign(request: Request) -> None:
        if request.headers.get("BAOD-Campaign", "") not in ("", live.id):
            raise OtherCampaignError("Another campaign now has this address. Nothing was saved in it.")

    def state() -> Any:
        return live.state() | {"shared": shared}

    problems: Any = {"4XX": {"model": schemas.Problem}, "5XX": {"model": schemas.Problem}}
    api = APIRouter(prefix="/api", responses=problems, dependencies=[Depends(require_this_campaign)])
    _add_annotating(api, live, state)
    _add_images(api, live)
    add_label_routes(api, live.labels)
    _add_results(api, live, state)
    add_export_routes(api, live)
    return api
