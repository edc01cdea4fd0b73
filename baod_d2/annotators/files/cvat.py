"""CVAT through its SDK: a task for each task list. The token and the password are never stored or shown."""

from __future__ import annotations

import importlib.util
import logging
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from pathlib import Path
from typing import Any

from ... import terminal
from ...errors import InputError
from ...files import read_json
from ...formats.annotations.exports import read_document
from ...formats.annotations.task_lists import IMAGES
from ...formats.documents import parse_xml
from ...formats.records import Entry, Problems
from .common import address_in, failure, mark, marked_list, setting, token_in

NAME, URL_VARIABLE, TOKEN_VARIABLE = "CVAT", "CVAT_URL", "CVAT_ACCESS_TOKEN"
USER_VARIABLE, PASSWORD_VARIABLE, ORGANIZATION_VARIABLE = "CVAT_USER", "CVAT_PASSWORD", "CVAT_ORG"
_POLL_SECONDS, _WAIT_FOR_EXPORT_SECONDS = 0.5, 600
_OLDEST_SDK = "2.48"
_LABEL_LENGTH = 64
# CVAT shows annotators a JPEG of this quality. Its default of 70 blurs small objects.
_IMAGE_QUALITY = 95


def _credentials() -> str | tuple[str, str]:
    if setting(TOKEN_VARIABLE):
        return token_in(TOKEN_VARIABLE)
    if setting(USER_VARIABLE) and os.environ.get(PASSWORD_VARIABLE):
        return setting(USER_VARIABLE), os.environ[PASSWORD_VARIABLE]
    raise InputError(f"{URL_VARIABLE} is set, so set {TOKEN_VARIABLE} too, or {USER_VARIABLE} and {PASSWORD_VARIABLE}.")


@contextmanager
def _connected() -> Iterator[Any]:
    address, credentials = address_in(URL_VARIABLE), _credentials()
    try:
        from cvat_sdk import Client, Config
        from cvat_sdk.core.client import AccessTokenCredentials
        from cvat_sdk.core.exceptions import BackgroundRequestException
        from cvat_sdk.exceptions import CvatSdkException, OpenApiException
        from urllib3.exceptions import HTTPError
    except ImportError:
        if importlib.util.find_spec("cvat_sdk"):
            raise InputError(
                f"The installed cvat-sdk is too old: BAOD needs {_OLDEST_SDK} or later. Run: pip install --upgrade "
                f"cvat-sdk. If the server is older too, unset {URL_VARIABLE}, and follow the order's README.txt."
            ) from None
        raise InputError(f"{URL_VARIABLE} is set, which needs a package: pip install cvat-sdk") from None
    # The SDK logs whole responses, with their cookies.
    silent = logging.Logger("cvat_sdk", logging.CRITICAL)
    config = Config(status_check_period=_POLL_SECONDS)
    try:
        with Client(address, logger=silent, config=config, check_server_version=False) as client:
            client.login(AccessTokenCredentials(credentials) if isinstance(credentials, str) else credentials)
            client.organization_slug = setting(ORGANIZATION_VARIABLE) or None
            yield client
            client.logout()
    except BackgroundRequestException as error:
        cause = str(error).strip().rpartition("\n")[2]
        raise InputError(f"CVAT reports: {cause:.300}. Put that right, and repeat the command.") from None
    # The SDK meets an answer of another version, or of another program, with a TypeError or an assertion.
    except (OpenApiException, CvatSdkException, HTTPError, TypeError, AssertionError) as error:
        account = TOKEN_VARIABLE if isinstance(credentials, str) else f"{USER_VARIABLE}, {PASSWORD_VARIABLE}"
        variables = f"{URL_VARIABLE}, {account}, the account's limits and that cvat-sdk has the server's version"
        raise failure(NAME, address, error, getattr(error, "status", None), variables) from None


def _tasks(client: Any, campaign_id: str) -> list[tuple[str, Any]]:
    """The campaign's tasks, each after its task list, oldest first."""
    from cvat_sdk.core.helpers import get_paginated_collection

    # `client.tasks.list` cannot search in older versions of the SDK.
    found = get_paginated_collection(client.api_client.tasks_api.list_endpoint, search=mark(campaign_id))
    names = {task.id: marked_list(task.name, campaign_id) for task in found}
    return [(name, client.tasks.retrieve(number)) for number, name in sorted(names.items()) if name]


def _has_images(task: Any) -> bool:
    # The field is absent until an upload has begun.
    return bool(getattr(task, "size", 0))


def _created(client: Any, title: str, folder: Path) -> Any:
    labels = read_json(folder / "labels.json")
    if long := [label["name"] for label in labels if len(label["name"]) > _LABEL_LENGTH]:
        raise InputError(f"{long[0]!r}: CVAT takes names of up to {_LABEL_LENGTH} characters. Rename the class.")
    task = client.tasks.create({"name": title, "labels": labels})
    # A file manager may have left files of its own among the images.
    names = [image.attrib["name"] for image in parse_xml(str(folder / "annotations.xml")).findall("image")]
    terminal.say(f"Uploading {len(names)} images to CVAT")
    task.upload_data([folder / IMAGES / name for name in names], params={"image_quality": _IMAGE_QUALITY})
    return task


def _suggest(task: Any, path: Path) -> None:
    if parse_xml(str(path)).find("image/*") is None:
        return
    # An upload replaces whatever the task holds.
    there = task.get_annotations()
    if not (there.shapes or there.tags or there.tracks):
        task.import_annotations("CVAT 1.1", path)


def push(campaign_id: str, campaign_name: str, order: str, order_folder: Path) -> list[str]:
    pages = []
    with _connected() as client:
        tasks = dict(_tasks(client, campaign_id))
        for folder in sorted(path.parent for path in order_folder.glob("*/labels.json")):
            name = f"{order}/{folder.name}"
            if name in tasks and not _has_images(tasks[name]):
                # Its upload broke off. CVAT does not say which files it got, and no work can be in it yet.
                tasks.pop(name).remove()
            if name not in tasks:
                tasks[name] = _created(
                    client, f"{campaign_name[:100]}: order {name} [{mark(campaign_id, name)}]", folder
                )
            _suggest(tasks[name], folder / "annotations.xml")
            pages.append(f"{folder.name}: {address_in(URL_VARIABLE)}/tasks/{tasks[name].id}")
    return pages


def _download(task: Any, path: Path) -> None:
    """Export a task. CVAT refuses while the same export runs, as after Ctrl-C, so that one is waited for."""
    from cvat_sdk.exceptions import ApiException

    for attempt in range(round(_WAIT_FOR_EXPORT_SECONDS / _POLL_SECONDS)):
        try:
            return task.export_dataset("CVAT for images 1.1", path, include_images=False, location="local")
        except ApiException as error:
            if error.status != HTTPStatus.CONFLICT:
                raise
        if attempt == 0:
            terminal.say(f"Waiting for an earlier export of CVAT task {task.id}")
        time.sleep(_POLL_SECONDS)
    raise InputError(
        f"CVAT is still busy with an earlier export of task {task.id}. Repeat the command once its page Requests shows "
        "that one as finished, or cancel it there."
    )


def _exported(task: Any, problems: Problems) -> list[Entry]:
    source, found = f"CVAT task {task.id}", Problems()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "export.zip")
        _download(task, path)
        entries = read_document(path, found) or []
    problems.errors += [message.replace(str(path), source) for message in found.errors]
    problems.warnings += [message.replace(str(path), source) for message in found.warnings]
    # People are usually assigned to jobs, which a task's export leaves out.
    assignees = {job.assignee.username for job in task.get_jobs() if job.assignee}
    for entry in entries:
        entry.source = source
        if len(assignees) == 1:
            [entry.annotator] = assignees
    return entries


def pull(campaign_id: str, problems: Problems) -> list[Entry]:
    with _connected() as client:
        tasks = [task for _, task in _tasks(client, campaign_id) if _has_images(task)]
        return [entry for task in tasks for entry in _exported(task, problems)]
