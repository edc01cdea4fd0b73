"""Talking to a Label Studio server, where the environment names one. The token is never stored or shown."""

from __future__ import annotations

import json
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from ... import terminal
from ...errors import InputError
from ...files import read_json
from ...formats.label_studio import read_label_studio
from ...formats.records import Entry, Problems
from ...formats.task_lists import IMAGES, KEY_DIGITS, key_in_name

URL_VARIABLE, TOKEN_VARIABLE = "LABEL_STUDIO_URL", "LABEL_STUDIO_API_KEY"
PAGE_SIZE = 100
_UPLOADS_AT_ONCE = 10
_TIMEOUT_SECONDS = 120


def _address() -> str:
    return os.environ.get(URL_VARIABLE, "").strip().rstrip("/")


@contextmanager
def _connected() -> Iterator[Any]:
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    if not (token and token.isascii() and token.isprintable()) or urlsplit(_address()).scheme not in ("http", "https"):
        raise InputError(f"Set {URL_VARIABLE} to the server's http(s) address, and {TOKEN_VARIABLE} to your token.")
    try:
        import httpx
        from label_studio_sdk import LabelStudio
        from label_studio_sdk.core.api_error import ApiError
    except ImportError:
        raise InputError(f"{URL_VARIABLE} is set, which needs an extra: pip install '.[label-studio]'") from None
    try:
        yield LabelStudio(base_url=_address(), api_key=token, timeout=_TIMEOUT_SECONDS)
    except (ApiError, httpx.HTTPError) as error:
        # An error's own text may quote the request's headers.
        code = getattr(error, "status_code", None) or getattr(getattr(error, "response", None), "status_code", None)
        cause = f"HTTP {code}" if code else type(error).__name__
        raise InputError(
            f"Label Studio at {urlsplit(_address()).hostname} failed ({cause}). "
            f"Check {URL_VARIABLE} and {TOKEN_VARIABLE}, and repeat the command: it goes on where it stopped."
        ) from None


def _projects(client: Any, campaign_id: str) -> dict[str, int]:
    """This campaign's projects by task list. They are marked on the server, so a crash cannot lose track of one."""
    mark = f"baod:{campaign_id}:"
    listed = client.projects.list(page_size=PAGE_SIZE)
    return {one.description.partition(mark)[2].split()[0]: one.id for one in listed if mark in (one.description or "")}


def _tasks(client: Any, project: int) -> list[dict[str, Any]]:
    listed = client.tasks.list(project=project, fields="all", page_size=PAGE_SIZE, resolve_uri=False)
    # The SDK's own types disagree with what the server sends, and it says so for every task.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return [json.loads(task.model_dump_json()) for task in listed]


def _uploaded(client: Any, project: int) -> dict[str | None, str]:
    """Each uploaded image's address, by the start of its key. The server puts a prefix before every name."""
    names = (urlsplit(upload.file).path.partition("upload/")[2] for upload in client.files.list(project, all_=True))
    return {key_in_name(unquote(name)): f"/data/upload/{name}" for name in names}


def _upload(client: Any, project: int, paths: list[Path]) -> None:
    import httpx

    # The SDK has no call that sends files, but it does hold the current access token.
    authorisation = {"Authorization": client._client_wrapper.get_headers()["Authorization"]}
    files = {path.name: (path.name, path.read_bytes()) for path in paths}
    address = f"{_address()}/api/projects/{project}/import?commit_to_project=false"
    httpx.post(address, headers=authorisation, files=files, timeout=_TIMEOUT_SECONDS).raise_for_status()


def _fill(client: Any, project: int, folder: Path) -> None:
    there = {task["data"].get("baod_id") for task in _tasks(client, project)}
    tasks = [task for task in read_json(folder / "tasks.json") if task["data"]["baod_id"] not in there]
    if not tasks:
        return
    addresses = _uploaded(client, project)
    paths = [path for path in sorted((folder / IMAGES).iterdir()) if key_in_name(path.name) not in addresses]
    with terminal.progress("Uploading images", len(paths)) as advance:
        for start in range(0, len(paths), _UPLOADS_AT_ONCE):
            _upload(client, project, chunk := paths[start : start + _UPLOADS_AT_ONCE])
            advance(len(chunk))
    addresses = _uploaded(client, project)
    for task in tasks:
        task["data"]["image"] = addresses[task["data"]["baod_id"][:KEY_DIGITS]]
    for start in range(0, len(tasks), PAGE_SIZE):
        client.projects.import_tasks(project, request=tasks[start : start + PAGE_SIZE])


def push(campaign_id: str, campaign_name: str, order: str, order_folder: Path) -> list[str]:
    """Give each task list of an order its project and its tasks, as far as they are missing. Returns their pages."""
    if not _address():
        return []
    pages = []
    with _connected() as client:
        projects = _projects(client, campaign_id)
        for config in sorted(order_folder.glob("*/label_config.xml")):
            name = f"{order}/{config.parent.name}"
            if name not in projects:
                projects[name] = client.projects.create(
                    title=f"{campaign_name[:25]}: order {name}",
                    description=f"Keep this mark: baod:{campaign_id}:{name}",
                    label_config=config.read_text(encoding="utf-8"),
                    model_version="baod",
                    show_collab_predictions=True,
                ).id
            _fill(client, projects[name], config.parent)
            pages.append(f"{config.parent.name}: {_address()}/projects/{projects[name]}")
    return pages


def pull(campaign_id: str, problems: Problems) -> list[Entry]:
    if not _address():
        problems.warnings.append(f"nothing was pulled from Label Studio: set {URL_VARIABLE}, or give its export's path")
        return []
    with _connected() as client:
        return [
            entry
            for project in _projects(client, campaign_id).values()
            for entry in read_label_studio(_tasks(client, project), f"Label Studio project {project}", problems)
        ]
