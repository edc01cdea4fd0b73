"""The routes of the start page, which stands in for a campaign that does not exist yet."""

from typing import Any, Literal

from fastapi import APIRouter
from pydantic import BaseModel, Field

from ..annotators.page.errors import OtherCampaignError
from ..annotators.page.start import Start, typed_classes

START_PATH = "/api/start"


class TypedClasses(BaseModel):
    classes: str = Field(description="With commas between them, or one on each line.")


class StartRequest(TypedClasses):
    budget: str = Field(max_length=40, description='As in "30m".')
    goal: Literal["detector", "labels"] = "detector"
    skip_damaged: bool = Field(False, description="Leave out the files that cannot be read, in place of failing.")


def start_routes(start: Start) -> APIRouter:
    api = APIRouter()

    @api.get(START_PATH)
    def state() -> Any:
        return start.state()

    @api.post(START_PATH, status_code=202)
    def begin(body: StartRequest) -> Any:
        start.begin(body.classes, body.budget, body.goal, body.skip_damaged)
        return start.state()

    @api.post(f"{START_PATH}/classes")
    def read_classes(body: TypedClasses) -> Any:
        return typed_classes(body.classes)

    # The page of a campaign that had this address before may still be open.
    @api.api_route("/api/{route:path}", methods=["GET", "POST", "PUT", "DELETE"])
    def refuse() -> None:
        raise OtherCampaignError("A new campaign is being started at this address. Reload the page to see it.")

    return api
