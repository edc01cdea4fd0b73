"""The routes under /api. Each hands its request to the live campaign."""

import functools
import os
from collections.abc import Callable, Iterator
from typing import IO, Annotated, Any

import anyio
from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse

from ..annotators.page.campaign import LiveCampaign
from ..annotators.page.pictures import jpeg_of
from ..report.results import FINAL_MODEL_FILE
from . import schemas

_CHUNK_BYTES = 2**20
_FOR_EVER = "private, max-age=31536000, immutable"
_CROP = r"^-?[0-9]{1,9}(,-?[0-9]{1,9}){3}$"


def _binary(media_type: str) -> dict[str, Any]:
    return {"content": {media_type: {"schema": {"type": "string", "format": "binary"}}}}


def _returning(media_type: str) -> dict[str, Any]:
    return {"response_class": Response, "responses": {200: _binary(media_type)}}


def _in_turns(at_once: int) -> Callable[..., Any]:
    """Slow work has threads of its own, so that it never holds up an answer."""
    return functools.partial(anyio.to_thread.run_sync, limiter=anyio.CapacityLimiter(at_once))


def _download(stream: IO[bytes], name: str, media_type: str) -> Response:
    """From an open file, which stays whole even if a new model takes its name meanwhile."""

    def chunks() -> Iterator[bytes]:
        with stream:
            yield from iter(lambda: stream.read(_CHUNK_BYTES), b"")

    size = os.fstat(stream.fileno()).st_size
    headers = {"Content-Disposition": f'attachment; filename="{name}"', "Content-Length": str(size)}
    return StreamingResponse(chunks(), headers=headers, media_type=media_type)


def _add_annotating(api: APIRouter, live: LiveCampaign) -> None:
    @api.get("/state", response_model=schemas.State)
    def state() -> Any:
        return live.state()

    @api.post("/questions", response_model=schemas.Lease)
    def lease_questions(body: schemas.LeaseRequest) -> Any:
        return live.desk.lease(body.annotator, body.keep)

    @api.post("/answers", response_model=schemas.Receipts)
    def answer(body: schemas.Answers) -> Any:
        return live.desk.answer(body.annotator, [one.model_dump() for one in body.answers])

    @api.post("/leave", status_code=204)
    def leave(body: schemas.Leaving) -> None:
        live.desk.leave(body.annotator)

    @api.get("/history", response_model=list[schemas.Answered])
    def history(annotator: schemas.Name, limit: Annotated[int, Query(ge=1, le=schemas.MOST_QUESTIONS)] = 20) -> Any:
        return live.desk.history(annotator, limit)

    @api.put("/budget", response_model=schemas.State)
    def set_budget(body: schemas.NewBudget) -> Any:
        live.desk.set_budget(body.total)
        return live.state()

    @api.post("/classes", response_model=schemas.State)
    def add_class(body: schemas.NewClass) -> Any:
        live.desk.add_class(body.name)
        return live.state()


def _add_images(api: APIRouter, live: LiveCampaign) -> None:
    decoding, waiting = _in_turns(min(os.cpu_count() or 1, 4) + 1), _in_turns(32)

    @api.get("/images/{key}", **_returning("image/jpeg"))
    async def image(
        key: str,
        size: Annotated[int, Query(ge=16, le=8192)] = 2048,
        crop: Annotated[str | None, Query(pattern=_CROP, description="x0,y0,x1,y1")] = None,
    ) -> Response:
        content = await decoding(jpeg_of, live.desk.image(key), size, crop and tuple(map(int, crop.split(","))))
        return Response(content, headers={"Cache-Control": _FOR_EVER}, media_type="image/jpeg")

    @api.post("/images/{key}/warm", status_code=202)
    def warm(key: str) -> None:
        live.assistant.warm(key)

    @api.post("/images/{key}/outlines", response_model=schemas.Outlines)
    async def outlines(key: str, body: schemas.Click) -> Any:
        return await waiting(live.assistant.outlines, key, body.x, body.y)


def _add_results(api: APIRouter, live: LiveCampaign) -> None:
    summing, detecting, zipping = _in_turns(1), _in_turns(2), _in_turns(1)

    @api.get("/progress", response_model=schemas.Progress)
    async def progress() -> Any:
        return await summing(live.progress)

    @api.get("/labels", response_model=schemas.Labels)
    def labels(
        offset: Annotated[int, Query(ge=0)] = 0,
        limit: Annotated[int, Query(ge=1, le=200)] = 48,
        name: str | None = None,
    ) -> Any:
        return live.labels(offset, limit, name or None)

    @api.get("/labels/{key}", response_model=schemas.Label)
    def label(key: str) -> Any:
        return live.label(key)

    @api.put("/labels/{key}", response_model=schemas.Label)
    def correct(key: str, body: schemas.Correction) -> Any:
        return live.correct(key, body.model_dump())

    @api.post("/detect", response_model=schemas.Detected, openapi_extra={"requestBody": _binary("image/*")})
    async def detect(request: Request) -> Any:
        content = await request.body()
        return await detecting(live.assistant.detect, live.model_file(), content)

    @api.post("/training", status_code=202, response_model=schemas.State)
    def train(body: schemas.TrainingRequest) -> Any:
        live.learner.request(body.final, body.minutes)
        return live.state()

    @api.delete("/training", response_model=schemas.State)
    def stop_final_fit() -> Any:
        live.learner.stop_final()
        return live.state()

    @api.get("/downloads/model", **_returning("application/octet-stream"))
    def download_model() -> Response:
        return _download(live.model_file().open("rb"), FINAL_MODEL_FILE, "application/octet-stream")

    @api.get("/downloads/labels", **_returning("application/zip"))
    async def download_labels(kind: Annotated[str, Query(alias="format")] = "coco") -> Response:
        return _download(await zipping(live.zipped_labels, kind), f"labels_{kind}.zip", "application/zip")


def routes(live: LiveCampaign) -> APIRouter:
    api = APIRouter(prefix="/api", responses={"4XX": {"model": schemas.Problem}, "5XX": {"model": schemas.Problem}})
    for add in (_add_annotating, _add_images, _add_results):
        add(api, live)
    return api
