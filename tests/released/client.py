"""A program written against the HTTP API of 3f1d500. It must keep working, so it never learns a newer field."""

import contextlib
import os
import subprocess
import sys
import time
from pathlib import Path

import httpx

import baod_d2
from annotators import true_boxes

_WITH_A_SHIFTED_CLOCK = """
import sys, time
from baod_d2.cli import main
shift, clock = float(sys.argv[1]), time.time
time.time = lambda: clock() + shift
sys.exit(main(sys.argv[2:]))
"""


@contextlib.contextmanager
def annotating(folder, learn=False, now=None):
    """Run `baod annotate`, yield a client of its API, and then kill it. Its clock starts at the Unix time `now`."""
    shift = now - time.time() if now else 0
    arguments = [str(shift), "annotate", str(folder), "--port", "0", "--no-browser"]
    # The server runs the code that this process has imported, which may be a release's.
    code = Path(baod_d2.__file__).parent.parent
    environment = os.environ | {"PYTHONPATH": str(code), "BAOD_LEARN": str(int(learn))}
    command = [sys.executable, "-P", "-c", _WITH_A_SHIFTED_CLOCK, *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as server:
        try:
            address = server.stdout.readline().split()[-1]
            with httpx.Client(base_url=f"{address}api", trust_env=False, verify=False, timeout=120) as api:
                yield api
        finally:
            server.kill()


def body_of(response):
    assert response.is_success, response.text
    return response.json()


def questions_for(api, annotator, keep=()):
    return body_of(api.post("/questions", json={"annotator": annotator, "keep": list(keep)}))["questions"]


def send(api, annotator, *answers):
    return body_of(api.post("/answers", json={"annotator": annotator, "answers": answers}))["receipts"]


def answer_to(question, shapes, made_at):
    """Answer from the image's true boxes. The time taken is the same for each question of an action."""
    truth = true_boxes(shapes / "JPEGImages" / question["image"]["name"])
    boxes = [dict(zip(("name", "x0", "y0", "x1", "y1"), box, strict=True)) for box in truth]
    asked = [box for box in boxes if box["name"] in question["classes"]]
    points = [
        {"name": box["name"], "x": (box["x0"] + box["x1"]) / 2, "y": (box["y0"] + box["y1"]) / 2} for box in asked
    ]
    seconds, reply = {
        "tag": (2, {"tags": sorted({box["name"] for box in asked})}),
        "tag_class": (1, {"present": bool(asked)}),
        "verify": (2, {"verdict": "yes" if asked else "no"}),
        "pick": (3, {"choice": 0 if asked else -1}),
        "click": (4, {"points": points}),
    }.get(question["action"], (12, {"boxes": boxes}))
    return {"question": question["id"], "seconds": seconds, "made_at": made_at, **reply}
