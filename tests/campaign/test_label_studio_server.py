"""Against a real Label Studio on loopback. `make test-label-studio` installs it and runs these."""

import io
import json
import os
import re
import secrets
import socket
import subprocess
import time

import httpx
import PIL.Image
import pytest

from annotators import label_studio_result, true_boxes
from baod_d2.annotators import files as servers
from baod_d2.annotators.files import label_studio
from baod_d2.formats.annotations.task_lists import WRITERS, unique_stem
from baod_d2.formats.records import Box, Image, Problems, Task
from helpers import read_csv, write_image

EXECUTABLE, TOKEN = os.environ.get("BAOD_LABEL_STUDIO"), secrets.token_hex(20)
pytestmark = pytest.mark.skipif(not EXECUTABLE, reason="needs a server: run `make test-label-studio`")


@pytest.fixture(scope="module")
def orders(tmp_path_factory):
    """The folder that the server may serve local files from."""
    return tmp_path_factory.mktemp("my campaign") / "orders"


@pytest.fixture(scope="module")
def server(tmp_path_factory, orders):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    data = tmp_path_factory.mktemp("label-studio")
    quiet = {"COLLECT_ANALYTICS": "false", "SENTRY_DSN": "", "FRONTEND_SENTRY_DSN": "", "LATEST_VERSION_CHECK": "false"}
    account = ["--username", "test@example.com", "--password", secrets.token_hex(9), "--user-token", TOKEN]
    command = [EXECUTABLE, "start", "--no-browser", "--internal-host", "127.0.0.1", "-p", str(port), *account]
    local_files = {"LOCAL_FILES_SERVING_ENABLED": "true", "LOCAL_FILES_DOCUMENT_ROOT": str(orders)}
    environment = {**os.environ, **quiet, **local_files, "LABEL_STUDIO_BASE_DATA_DIR": str(data), "PYTHONPATH": ""}
    client = httpx.Client(base_url=f"http://127.0.0.1:{port}", headers={"Authorization": f"Token {TOKEN}"}, timeout=60)
    with (
        open(data / "log", "w") as log,
        subprocess.Popen([*command, "--enable-legacy-api-token"], env=environment, stdout=log, stderr=log) as process,
    ):
        try:
            for _ in range(600):
                assert process.poll() is None, (data / "log").read_text()
                try:
                    client.get("/health").raise_for_status()
                    break
                except httpx.TransportError:
                    time.sleep(1)
            yield client
        finally:
            process.kill()


@pytest.fixture
def connected(started, server, monkeypatch):
    monkeypatch.setenv("LABEL_STUDIO_URL", str(server.base_url))
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", TOKEN)
    monkeypatch.setattr(label_studio, "PAGE_SIZE", 3)
    for project in projects(server):
        server.delete(f"/api/projects/{project['id']}/")
    started.tool = "label-studio"
    return started


def projects(server):
    return server.get("/api/projects/", params={"page_size": 100}).raise_for_status().json()["results"]


def tasks_of(server, title):
    [project] = (project for project in projects(server) if project["title"].endswith(title))
    return server.get("/api/tasks/", params={"project": project["id"], "fields": "all", "page_size": 100}).json()[
        "tasks"
    ]


def annotate(server, order, task, **more):
    [image] = (row["image"] for row in read_csv(order / "order.csv") if row["key"] == task["data"]["baod_id"])
    shown = PIL.Image.open(io.BytesIO(server.get(task["data"]["image"]).raise_for_status().content))
    assert shown.tobytes() == PIL.Image.open(image).tobytes()
    result = label_studio_result(true_boxes(image), shown.size, task["data"]["baod_action"] == "tag")
    answer = {"result": result, "lead_time": 12.0, **more}
    return server.post(f"/api/tasks/{task['id']}/annotations/", json=answer).raise_for_status().json()


def test_a_campaign_through_the_server(connected, server):
    order = connected.next("5m")
    printed = connected.run("next")
    skipped, *tasks = tasks_of(server, "1/box")
    assert len(tasks) == 7 and len(projects(server)) == 1
    connected.run("ingest")
    assert connected.status()["spent_seconds"] == 0

    annotate(server, order, skipped, was_cancelled=True)
    annotation, *_ = (annotate(server, order, task) for task in tasks)
    printed += connected.run("ingest")
    status = connected.status()
    assert (status["boxed_images"], status["ordered_seconds"], status["prices"]["measured"]["boxed_image"]) == (
        7,
        34.5,
        12,
    )
    server.patch(f"/api/annotations/{annotation['id']}/", json={"result": []}).raise_for_status()
    assert "1  corrected" in connected.run("ingest") and connected.status()["spent_seconds"] == 7 * 34.5

    order = connected.next("2m", "--new")
    assert any(task["predictions"] for task in tasks_of(server, "2/box"))
    tags = [annotate(server, order, task) for task in tasks_of(server, "2/tag")]
    printed += connected.run("ingest")
    assert [connected.status()[key] for key in ("boxed_images", "tagged_images")] == [7, len(tags)] and len(tags) > 3
    assert TOKEN not in printed
    assert not any(TOKEN.encode() in path.read_bytes() for path in connected.folder.rglob("*") if path.is_file())


def test_a_wrong_token_gets_a_message_and_the_order_goes_on_afterwards(connected, server, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("LABEL_STUDIO_API_KEY", "mistyped")
        message = connected.run("next", "--spend", "2m", "--to", "label-studio", expect=1)
    assert "HTTP 401" in message and "mistyped" not in message
    connected.run("next")
    assert len(tasks_of(server, "1/box")) == 3 and connected.status()["open_orders"] == {"1": 3}


def written_list(orders, place):
    """A list of one image with a suggested box, and its steps."""
    image = Image("ab" * 16, "photo.jpg", 64, 48)
    copy = write_image(orders / place / "images" / f"{unique_stem(image)}.jpg")
    task = Task(image, copy.name, "box", (Box("dog", 16, 12, 32, 24),))
    return copy, WRITERS["label-studio"](orders / place, place, [task], ["dog"], orders)


def test_a_personal_access_token_and_a_second_deal(connected, server, tmp_path, monkeypatch):
    server.post("/api/jwt/settings", json={"api_tokens_enabled": True, "legacy_api_tokens_enabled": True})
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", server.post("/api/token/").raise_for_status().json()["token"])
    written_list(tmp_path, "001/box")
    pages = [servers.push("label-studio", "c0ffee", "birds" * 9, 1, tmp_path / "001", deal) for deal in (1, 2, 2)]
    assert pages[0] != pages[1] == pages[2] and len(projects(server)) == 2
    [task] = tasks_of(server, "1/box")
    answer = {"result": task["predictions"][0]["result"]}
    server.post(f"/api/tasks/{task['id']}/annotations/", json=answer).raise_for_status()
    first, second = servers.pull(["label-studio"], "c0ffee", Problems())
    assert first.label.boxes == (Box("dog", 16, 12, 32, 24),) and second.label is None


def test_the_manual_steps_show_the_image_and_its_suggestion(server, orders):
    copy, steps = written_list(orders, "001/box")
    root, storage = re.findall(r"^   (/.*)$", steps, re.MULTILINE)
    assert root == str(orders)
    fields = {"title": "by hand", "label_config": (orders / "001/box/label_config.xml").read_text()}
    project = server.post("/api/projects/", json=fields).raise_for_status().json()["id"]
    tasks = json.loads((orders / "001/box/tasks.json").read_text())
    server.post(f"/api/projects/{project}/import", json=tasks).raise_for_status()
    server.post("/api/storages/localfiles/", json={"project": project, "path": storage}).raise_for_status()
    shown = server.get(f"/api/projects/{project}/next/").raise_for_status().json()
    assert server.get(shown["data"]["image"]).content == copy.read_bytes() and shown["predictions"]
