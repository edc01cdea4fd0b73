"""The routes that lead to files: the results that are made as jobs, and the two that are sent at once."""

import os
from collections.abc import Iterator
from typing import IO, Annotated, Any, Literal

from fastapi import APIRouter, Query, Response
from fastapi.responses import FileResponse, StreamingResponse
from pydantic import BaseModel, Field

from ..annotators.page.campaign import LiveCampaign
from ..report.results import FINAL_MODEL_FILE
from .route_helpers import in_turns, returning
from .schemas import Model

_CHUNK_BYTES = 2**20
_BYTES = "application/octet-stream"
Kind = Literal["all_labels", "counts", "onnx", "small_onnx", "labels", "weights"]


class ExportRequest(BaseModel):
    kind: Kind = Field(description="`labels` are people's alone, and `weights` is the model as BAOD loads it.")
    format: str = Field("coco", max_length=40, description="Of labels: one of the state's `label_formats`.")
    images: bool = Field(True, description="Whether labels come with copies of their images.")
    model: Literal["current", "round", "final"] = Field(
        "current", description="`current` is one that has seen all labels, which is trained first if there is none."
    )


class Export(BaseModel):
    id: str
    kind: Kind
    phase: Literal["training", "waiting", "working", "ready", "failed"]
    message: str = Field(description="What goes on; what the file holds; or why it failed.")
    progress: float | None = Field(None, description="Of what `message` names, from 0 to 1, where it is known.")
    seconds_left: float | None = None
    name: str = Field(description="Of the file.")
    model: str | None = Field(description="The name of the model that it is made with, if any.")
    model_was_older: bool = Field(description="Than the labels at the time of the request.")
    is_current: bool = Field(description="Whether the labels, classes and settings are those of when it was asked for.")
    warnings: list[str]


class ScoredModel(Model):
    quality: str = Field(description="How good it is, in sentences.")


class Exports(BaseModel):
    models: list[ScoredModel]
    final_fit_was_replaced: bool = Field(description="By a round's model, as after a change of classes.")
    exports: list[Export] = Field(description="The newest of each kind.")


def _download(stream: IO[bytes], name: str, media_type: str) -> Response:
    """Return a download from an open file, which is closed afterwards."""

    def chunks() -> Iterator[bytes]:
        with stream:
            yield from iter(lambda: stream.read(_CHUNK_BYTES), b"")

    size = os.fstat(stream.fileno()).st_size
    headers = {"Content-Disposition": f'attachment; filename="{name}"', "Content-Length": str(size)}
    return StreamingResponse(chunks(), headers=headers, media_type=media_type)


def add_export_routes(api: APIRouter, live: LiveCampaign) -> None:
    listing, copying, zipping = in_turns(1), in_turns(1), in_turns(1)

    @api.get("/exports", response_model=Exports)
    async def exports() -> Any:
        return await listing(live.exports.listing)

    @api.post("/exports", status_code=202, response_model=Exports)
    async def start_export(body: ExportRequest) -> Any:
        await listing(live.exports.start, body.kind, body.format, body.images, body.model)
        return await listing(live.exports.listing)

    @api.get("/exports/{export_id}", **returning(_BYTES))
    def download_export(export_id: str) -> Response:
        path, name = live.exports.file(export_id)
        return FileResponse(path, filename=name, media_type=_BYTES)

    @api.delete("/exports/{export_id}", status_code=204)
    def drop_export(export_id: str) -> None:
        live.exports.drop(export_id)

    @api.get("/downloads/model", **returning(_BYTES))
    async def download_model() -> Response:
        return _download(await copying(live.weights), FINAL_MODEL_FILE, _BYTES)

    @api.get("/downloads/labels", **returning("application/zip"))
    async def download_labels(kind: Annotated[str, Query(alias="format")] = "coco") -> Response:
        return _download(await zipping(live.zipped_labels, kind), f"labels_{kind}.zip", "application/zip")
