"""The real cvat-sdk against a stand-in for the server."""

import itertools
import shutil
import socket
import sys

import pytest

from annotators import tags_of, truth_for
from baod_d2.annotators import files as servers
from baod_d2.annotators.files import common, cvat
from baod_d2.errors import InputError
from baod_d2.formats.annotations.task_lists import WRITERS, unique_stem
from baod_d2.formats.records import Box, Image, Problems, Task
from cvat_stand_in import PASSWORD, TOKEN, USER, Server
from helpers import write_image

ACCOUNT = {"CVAT_USER": USER, "CVAT_PASSWORD": PASSWORD}


@pytest.fixture
def server(player, monkeypatch):
    with Server() as server:
        for variable in ("CVAT_USER", "CVAT_PASSWORD", "CVAT_ORG"):
            monkeypatch.delenv(variable, raising=False)
        monkeypatch.setenv("CVAT_URL", server.address + "/")
        monkeypatch.setenv("CVAT_ACCESS_TOKEN", TOKEN)
        yield server
        server.shutdown()


@pytest.fixture
def order(tmp_path):
    """Two task lists of two images, each with a suggested box."""
    for number, name in enumerate(("box-1", "box-2")):
        tasks = []
        for digit in "ab":
            image = Image(f"{number}{digit}" * 16, "photo.jpg", 64, 48)
            write_image(tmp_path / "001" / name / "images" / f"{unique_stem(image)}.jpg")
            tasks.append(Task(image, f"{unique_stem(image)}.jpg", "box", (Box("dog", 1, 2, 30, 40),)))
        WRITERS["cvat"](tmp_path / "001" / name, f"001/{name}", tasks, ["dog"])
    return tmp_path / "001"


def push(order, **more):
    return servers.push("cvat", "c0ffee", "birds", 1, order, **more)


def test_a_campaign_through_the_server(started, server):
    order = started.next("5m")
    printed, task, truth = started.run("next"), server.task("1/box"), truth_for(order)
    assert f"{server.address}/tasks/{task.id}" in printed
    assert task.files == {path.name: path.read_bytes() for path in (order / "box/images").iterdir()}
    skipped, *done = task.frames
    for name in done:
        task.draw(name, truth[name])
    printed += started.run("ingest") + started.run("ingest")
    assert [started.status()[key] for key in ("boxed_images", "spent_seconds")] == [len(done), len(done) * 34.5]
    for name in done:
        boxes = started.labels()[name.partition("-")[0] + ".jpg"].boxes
        assert sorted((box.name, *box.corners) for box in boxes) == sorted(truth[name])

    order = started.next("2m", "--new")
    assert any(server.task("2/box").frames.values())
    task, truth = server.task("2/tag"), truth_for(order)
    for name in task.frames:
        for tag in tags_of(truth[name]):
            task.tag(name, tag)
    printed += started.run("ingest")
    # Nobody looked at the suggestions.
    assert [started.status()[key] for key in ("boxed_images", "tagged_images")] == [len(done), len(task.frames)]
    assert "have only the suggested boxes" in printed
    assert TOKEN not in printed and skipped.partition("-")[0] + ".jpg" not in started.labels()
    assert not any(TOKEN.encode() in path.read_bytes() for path in started.folder.rglob("*") if path.is_file())


def test_an_upload_goes_on_from_wherever_it_broke_off(server, order):
    shutil.rmtree(order / "box-2")
    for calls in itertools.count():
        server.tasks.clear()
        server.calls_left = calls
        try:
            push(order)
            break
        except InputError as error:
            assert "repeat the command" in str(error)
        server.calls_left = None
        servers.pull(["cvat"], "c0ffee", Problems())
        push(order)
        [task] = server.tasks.values()
        assert [len(elements) for elements in task.frames.values()] == [1, 1]
    assert calls > 10


def test_pushing_again_keeps_the_work_and_a_new_deal_gets_new_tasks(server, order):
    pages, task = push(order), server.task("1/box-1")
    task.draw(drawn := next(iter(task.frames)), [("dog", 5, 6, 7, 8)])
    task.assignee = USER
    assert push(order) == pages and len(server.tasks) == 2
    assert not set(push(order, deal=2)) & set(pages)
    servers.push("cvat", "another", "birds", 1, order)
    entries = servers.pull(["cvat", "voc"], "c0ffee", Problems())
    [work] = (entry for entry in entries if entry.label)
    assert (work.name, work.label.boxes, work.annotator) == (drawn, (Box("dog", 5, 6, 7, 8),), USER)
    assert len(entries) == 8 and work.source == f"CVAT task {task.id}"


def test_another_lists_annotations_are_refused(server, order):
    push(order)
    assert "Could not match" in server.task("1/box-1").upload_annotations((order / "box-2/annotations.xml").read_text())


def test_what_cvat_refuses_is_reported(server, order):
    (order / "box-1/labels.json").write_text('[{"name": "cat"}]')
    with pytest.raises(InputError, match="CVAT reports: Label 'dog' is not registered"):
        push(order)
    (order / "box-1/labels.json").write_text(f'[{{"name": "{"x" * 65}"}}]')
    with pytest.raises(InputError, match="up to 64 characters"):
        push(order, deal=2)


def test_a_password_and_an_organization(server, order, monkeypatch):
    for variable, value in {"CVAT_ACCESS_TOKEN": "", "CVAT_ORG": "lab", **ACCOUNT}.items():
        monkeypatch.setenv(variable, value)
    push(order)
    assert [task.organization for task in server.tasks.values()] == ["lab", "lab"]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"CVAT_ACCESS_TOKEN": "secret"}, "HTTP 401"),
        ({"CVAT_ACCESS_TOKEN": "secret\nsecret"}, "Set CVAT_ACCESS_TOKEN"),
        ({"CVAT_ACCESS_TOKEN": ""}, "or CVAT_USER and CVAT_PASSWORD"),
        ({"CVAT_ACCESS_TOKEN": "", "CVAT_USER": USER, "CVAT_PASSWORD": "secret"}, "HTTP 400"),
        ({"CVAT_URL": "http://someone:secret@127.0.0.1:{port}"}, "address alone"),
        ({"CVAT_URL": "127.0.0.1:{port}"}, "address alone"),
        ({"CVAT_URL": "http://127.0.0.1:{port}/tasks"}, "Check CVAT_URL"),
        ({"CVAT_URL": "http://127.0.0.1:{port}/tasks", "CVAT_ACCESS_TOKEN": "", **ACCOUNT}, "Check CVAT_URL"),
        ({"CVAT_URL": "http://127.0.0.1:{closed}"}, "MaxRetryError"),
    ],
)
def test_wrong_settings_get_a_message_without_the_secret(server, order, monkeypatch, capsys, settings, cause):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for variable, value in settings.items():
            monkeypatch.setenv(variable, value.format(port=server.server_port, closed=closed.getsockname()[1]))
        with pytest.raises(InputError, match=cause) as raised:
            push(order)
    assert "secret" not in str(raised.value) + "".join(capsys.readouterr())


def test_without_a_server_nothing_is_sent_and_the_pull_says_so(order, monkeypatch):
    monkeypatch.delenv("CVAT_URL", raising=False)
    problems = Problems()
    assert push(order) == [] and servers.pull(["cvat"], "c0ffee", problems) == []
    assert "set CVAT_URL" in problems.warnings[0]


def test_an_export_that_is_running_is_waited_for(server, order, monkeypatch):
    push(order)
    monkeypatch.setattr(cvat, "_POLL_SECONDS", 0.01)
    monkeypatch.setattr(cvat, "_WAIT_FOR_EXPORT_SECONDS", 0.05)
    server.exports_refused = 3
    assert len(servers.pull(["cvat"], "c0ffee", Problems())) == 4
    server.exports_refused = 9
    with pytest.raises(InputError, match="still busy with an earlier export"):
        servers.pull(["cvat"], "c0ffee", Problems())


@pytest.mark.parametrize(("status", "blamed"), [(401, True), (409, False), (429, False), (503, False)])
def test_a_busy_server_is_not_put_down_to_the_credentials(status, blamed):
    assert ("TOKEN" in str(common.failure("CVAT", "http://127.0.0.1", OSError(), status, "TOKEN"))) == blamed


def test_an_old_sdk_and_a_missing_one_are_told_apart(server, order, monkeypatch):
    monkeypatch.delattr("cvat_sdk.core.client.AccessTokenCredentials")
    with pytest.raises(InputError, match=r"too old: BAOD needs 2\.48"):
        push(order)
    monkeypatch.setitem(sys.modules, "cvat_sdk", None)
    with pytest.raises(InputError, match="pip install cvat-sdk"):
        push(order)
