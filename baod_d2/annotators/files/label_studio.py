"""Label Studio's REST API: a project for each task list. The token is never stored or shown.

Label Studio's SDK is not used. It cannot upload files, and it makes pip replace conda's numpy and OpenCV.
"""

from __future__ import annotations

import itertools
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urlsplit

from ... import terminal
from ...errors import InputError
from ...files import read_json
from ...formats.annotations.copy_names import KEY_DIGITS, key_in_name
from ...formats.annotations.label_studio import read_label_studio
from ...formats.annotations.task_lists import IMAGES
from ...formats.records import Entry, Problems
from .common import address_in, failure, mark, marked_list, token_in

if TYPE_CHECKING:
    import httpx

NAME, URL_VARIABLE, TOKEN_VARIABLE = "Label Studio", "LABEL_STUDIO_URL", "LABEL_STUDIO_API_KEY"
PAGE_SIZE = 100
_UPLOADS_AT_ONCE = 10
_TIMEOUT_SECONDS = 120
_TITLE_LENGTH = 50


class _Api:
    def __init__(self, client: httpx.Client, token: str) -> None:
        self._client, self._token = client, token

    def __call__(self, method: str, path: str, **arguments: Any) -> Any:
        response = self._client.request(method, path, **arguments)
        # A personal access token is a JWT, which is traded for one that lasts five minutes.
        if response.status_code == 401 and self._token.count(".") == 2:
            self._client.headers.pop("Authorization")
            traded = self._client.post("token/refresh/", json={"refresh": self._token}).raise_for_status()
            self._client.headers["Authorization"] = f"Bearer {traded.json()['access']}"
            response = self._client.request(method, path, **arguments)
        return response.raise_for_status().json()

    def listed(self, path: str, field: str, total: str, **query: object) -> list[dict[str, Any]]:
        rows = []
        for page in itertools.count(1):
            answer = self("GET", path, params={**query, "page": page, "page_size": PAGE_SIZE})
            rows += answer[field]
            if len(rows) >= answer[total] or not answer[field]:
                break
        return rows


@contextmanager
def _connected() -> Iterator[_Api]:
    address, token = address_in(URL_VARIABLE), token_in(TOKEN_VARIABLE)
    try:
        import httpx
    except ImportError:
        raise InputError(f"{URL_VARIABLE} is set, which needs a package: pip install httpx") from None
    headers = {"Authorization": f"Token {token}"}
    try:
        with httpx.Client(base_url=f"{address}/api/", headers=headers, timeout=_TIMEOUT_SECONDS) as client:
            yield _Api(client, token)
    except (httpx.HTTPError, json.JSONDecodeError) as error:
        status = error.response.status_code if isinstance(error, httpx.HTTPStatusError) else None
        raise failure(NAME, address, error, status, f"{URL_VARIABLE} and {TOKEN_VARIABLE}") from None


def _projects(api: _Api, campaign_id: str) -> dict[int, str]:
    """The task list of each of the campaign's projects, oldest first."""
    projects = sorted(api.listed("projects/", "results", "count"), key=lambda project: project["id"])
    return {one["id"]: name for one in projects if (name := marked_list(one["description"] or "", campaign_id))}


def _tasks(api: _Api, project: int) -> list[dict[str, Any]]:
    return api.listed("tasks/", "tasks", "total", project=project, fields="all", resolve_uri=False)


def _uploaded(api: _Api, project: int) -> dict[str | None, str]:
    """Each uploaded image's address, by the start of its key. The server puts a prefix before every name."""
    uploads = api("GET", f"projects/{project}/file-uploads", params={"all": True})
    names = (urlsplit(upload["file"]).path.partition("upload/")[2] for upload in uploads)
    return {key_in_name(unquote(name)): f"/data/upload/{name}" for name in names}


def _fill(api: _Api, project: int, folder: Path) -> None:
    there = {task["data"].get("baod_id") for task in _tasks(api, project)}
    tasks = [task for task in read_json(folder / "tasks.json") if task["data"]["baod_id"] not in there]
    if not tasks:
        return
    addresses = _uploaded(api, project)
    paths = [path for path in sorted((folder / IMAGES).iterdir()) if key_in_name(path.name) not in addresses]
    with terminal.progress("Uploading images", len(paths)) as advance:
        for start in range(0, len(paths), _UPLOADS_AT_ONCE):
            files = {path.name: (path.name, path.read_bytes()) for path in paths[start : start + _UPLOADS_AT_ONCE]}
            api("POST", f"projects/{project}/import", params={"commit_to_project": False}, files=files)
            advance(len(files))
    addresses = _uploaded(api, project)
    for task in tasks:
        task["data"]["image"] = addresses[task["data"]["baod_id"][:KEY_DIGITS]]
    for start in range(0, len(tasks), PAGE_SIZE):
        api("POST", f"projects/{project}/import", json=tasks[start : start + PAGE_SIZE])


def push(campaign_id: str, campaign_name: str, order: str, order_folder: Path) -> list[str]:
    pages = []
    with _connected() as api:
        projects = {name: project for project, name in _projects(api, campaign_id).items()}
        for config in sorted(order_folder.glob("*/label_config.xml")):
            name = f"{order}/{config.parent.name}"
            if name not in projects:
                fields = {
                    "title": f"{campaign_name[:25]}: order {name}"[-_TITLE_LENGTH:],
                    "description": f"Keep this mark: {mark(campaign_id, name)}",
                    "label_config": config.read_text(encoding="utf-8"),
                    "model_version": "baod",
                    "show_collab_predictions": True,
                }
                projects[name] = api("POST", "projects/", json=fields)["id"]
            _fill(api, projects[name], config.parent)
            pages.append(f"{config.parent.name}: {address_in(URL_VARIABLE)}/projects/{projects[name]}")
    return pages


def pull(campaign_id: str, problems: Problems) -> list[Entry]:
    with _connected() as api:
        return [
            entry
            for project in _projects(api, campaign_id)
            for entry in read_label_studio(_tasks(api, project), f"Label Studio project {project}", problems)
        ]
