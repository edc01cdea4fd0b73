"""Real servers on loopback, and annotators who talk to them."""

import contextlib
import socket
import subprocess
import sys
import threading
import time
from dataclasses import replace

import httpx
import uvicorn

from baod_d2.annotators.page.campaign import LiveCampaign
from baod_d2.budget.questions import Suggestions
from baod_d2.server.app import create_app
from helpers import child_environment


class Clock:
    """The real time, plus what a test has let pass."""

    def __init__(self):
        self.passed = 0

    def __call__(self):
        return time.time() + self.passed


def scored(question, scores, threshold=0.0):
    """The question as a model's plan has it, with a score for each suggested box."""
    if not scores:
        return question
    suggestions = Suggestions("test", scores, threshold)
    return replace(question, suggested=suggestions.shown, suggestions=suggestions)


def client_for(address, **options):
    # Loading certificates takes longer than most tests.
    return httpx.Client(base_url=address, trust_env=False, verify=False, timeout=120, **options)


@contextlib.contextmanager
def served(folder, token=None, learn=False, port=0, **options):
    """A server in a thread. Yields a client, whose `live` is the server's campaign."""
    with LiveCampaign.open(folder, learn, **options) as live, socket.create_server(("127.0.0.1", port)) as listening:
        listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        server = uvicorn.Server(uvicorn.Config(create_app(live, token), lifespan="off", ws="none", log_config=None))
        thread = threading.Thread(target=server.run, args=([listening],))
        thread.start()
        try:
            with client_for(f"http://127.0.0.1:{listening.getsockname()[1]}") as client:
                client.live = live
                yield client
        finally:
            server.should_exit = True
            thread.join()


@contextlib.contextmanager
def annotate(folder, *options, learn=False):
    """The command itself. Yields its process and the address that it printed."""
    command = [sys.executable, "-m", "baod_d2", "annotate", str(folder), "--port", "0", "--no-browser", *options]
    environment = child_environment(BAOD_LEARN=str(int(learn)))
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
        try:
            yield process, process.stdout.readline().split()[-1]
        finally:
            process.kill()


def checked(response, status=200):
    assert response.status_code == status, response.text
    return response.json() if response.content else None


def box(name, x0, y0, x1, y1):
    return {"name": name, "x0": x0, "y0": y0, "x1": x1, "y1": y1}


def plain(boxes):
    return sorted((one["name"], one["x0"], one["y0"], one["x1"], one["y1"]) for one in boxes)


class Annotator:
    def __init__(self, client, name="Ada"):
        self.client, self.name = client, name

    def lease(self, keep=()):
        return checked(self.client.post("/api/questions", json={"annotator": self.name, "keep": list(keep)}))

    def questions(self, keep=()):
        return self.lease(keep)["questions"]

    def send(self, *answers):
        return checked(self.client.post("/api/answers", json={"annotator": self.name, "answers": answers}))["receipts"]

    def answer(self, question, seconds=5, made_at=None, **reply):
        [receipt] = self.send(
            {"question": question["id"], "seconds": seconds, "made_at": made_at or time.time(), **reply}
        )
        return receipt

    def label(self, question):
        return checked(self.client.get(f"/api/labels/{question['image']['key']}"))

    def state(self):
        return checked(self.client.get("/api/state"))


def true_reply(question, truth):
    """From the image's true boxes."""
    from baod_d2.budget.knowledge import Box, iou

    shown = [Box(one["name"], one["x0"], one["y0"], one["x1"], one["y1"]) for one in question["boxes"]]
    fits = [max((iou(one, true) for true in truth if true.name == one.name), default=0) for one in shown]
    names = {one.name for one in truth} & set(question["classes"])
    match question["action"]:
        case "tag":
            return {"tags": sorted(names)}
        case "tag_class":
            return {"present": bool(names)}
        case "verify":
            return {"verdict": "yes" if fits[0] >= 0.6 else "loose" if fits[0] >= 0.3 else "no"}
        case "pick":
            return {"choice": fits.index(max(fits)) if max(fits) >= 0.6 else -1}
        case "click":
            return {
                "points": [{"name": one.name, "x": (one.x0 + one.x1) / 2, "y": (one.y0 + one.y1) / 2} for one in truth]
            }
    return {"boxes": [box(one.name, *one.corners) for one in truth]}
