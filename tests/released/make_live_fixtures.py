"""Make `fixtures-3f1d500.tar.xz` with that release. README.md has the command."""

import json
import shutil
import tempfile
import time
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from helpers import words
from released.client import annotating, answer_to, body_of, questions_for, send
from released.release import SECOND, require_released_code
from released.workspace import ENCODER, SECOND_FIXTURES, baod, extract, machine, write_archive

# The shipped default, made small.
SETTINGS = {
    "MODEL.DEVICE": "cpu",
    "MODEL.ROI_BOX_HEAD.CONV_DIM": 16,
    "MODEL.ROI_BOX_HEAD.FC_DIM": 16,
    "BAOD.PRECISION": "float32",
    "BAOD.FEATURES.MODEL": ENCODER,
    "BAOD.FEATURES.LAYERS": (1, 2),
    "BAOD.FEATURES.PATCHES": 48,
    "BAOD.FEATURES.CHANNELS": 16,
    "BAOD.SEGMENTER.MODEL": "",
    "BAOD.CAMPAIGN.SUGGESTION_THRESH": 0.3,
}
# No command reads these back.
LEFT_OUT = shutil.ignore_patterns("*.html", "log.txt", "*.lock", "*-shm")
_SHOWN = "(earlier) => { const {state, questions} = document.querySelector('.workspace')?.dataset ?? {}; " + (
    "return state === 'stage' && questions !== earlier && questions; }"
)


def create(folder, root, *more):
    images = root / "shapes/ImageSets/Main/train.txt"
    baod("init", folder, "--classes", "circle,square,triangle", "--budget", "30m", "--images", images, *more)


def leave_answers_in_a_browser(browser, api):
    """With the server out of reach, box one image, call one empty, and start on a third. Returns `localStorage`."""
    page = browser.new_page(viewport={"width": 1280, "height": 800})
    page.goto(str(api.base_url.join("/")))

    def draw(x0, y0, x1, y1):
        left, top, scale = map(float, page.locator(".stage").get_attribute("data-view").split())
        frame = page.locator(".stage").bounding_box()
        page.mouse.move(frame["x"] + left + x0 * scale, frame["y"] + top + y0 * scale)
        page.mouse.down()
        page.mouse.move(frame["x"] + left + x1 * scale, frame["y"] + top + y1 * scale)
        page.mouse.up()

    def next_question(earlier):
        shown = page.wait_for_function(_SHOWN, arg=earlier).json_value()
        page.wait_for_timeout(1500)
        return shown

    shown = next_question("")
    held = questions_for(api, "Me")
    page.route(lambda url: "/api/" in url and "/images/" not in url, lambda route: route.abort())
    draw(10, 10, 40, 40)
    page.keyboard.press("Enter")
    shown = next_question(shown)
    page.keyboard.press("0")
    next_question(shown)
    page.keyboard.press("2")
    draw(50, 20, 90, 60)
    expect(page.get_by_text("2 answers not saved yet").first).to_be_visible()
    page.wait_for_timeout(1500)
    return held, page.evaluate("({...localStorage})")


def work(api, annotator, count, root):
    for _ in range(count):
        answer = answer_to(questions_for(api, annotator)[0], root / "shapes", time.time())
        assert send(api, annotator, answer)[0]["outcome"] == "saved"


def wait_for_a_plan(api, folder):
    while body_of(api.get("/state"))["learning"]["phase"] != "idle" or not (folder / "live/plan.json").exists():
        time.sleep(0.5)


def make_live_campaign(root):
    folder = root / "live"
    create(folder, root, *words(SETTINGS))
    with annotating(folder) as api:
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            held, storage = leave_answers_in_a_browser(browser, api)
        work(api, "Ada", 30, root)
        body_of(api.post("/training", json={}))
        wait_for_a_plan(api, folder)
        work(api, "Ada", 12, root)
        work(api, "Bo", 4, root)
        send(api, "Bo", {"question": questions_for(api, "Bo")[0]["id"], "seconds": 1, "made_at": 1, "skip": True})
        leases = {"Me": held} | {name: questions_for(api, name) for name in ("Ada", "Bo")}
        assert body_of(api.get("/state"))["annotators"] == ["Ada", "Bo", "Me"]
    (root / "clients").mkdir()
    (root / "clients/leases.json").write_text(json.dumps({"killed_at": time.time(), "questions": leases}))
    (root / "clients/local_storage.json").write_text(json.dumps(storage, indent=1))


def make_detectors(root):
    (root / "detectors").mkdir()
    labels = "--labels", root / "shapes/ImageSets/Main/train.txt"
    create(root / "tiled", root, *labels, *words(SETTINGS | {"BAOD.FEATURES.TILES": 3, "SOLVER.MAX_ITER": 300}))
    baod("train", root / "tiled")
    shutil.copy(root / "tiled/model_final.pth", root / "detectors/tiled.pth")
    baod("export", root / "tiled", "--to", "onnx", "--out", root / "onnx")
    shutil.copy(root / "onnx/model.onnx", root / "detectors/tiled.onnx")


if __name__ == "__main__":
    require_released_code(SECOND)
    # The stored paths name this folder, which is then gone, as if the campaign had moved with its images.
    with tempfile.TemporaryDirectory(prefix="released-") as temporary, machine(root := Path(temporary).resolve()):
        extract(root, "shapes", "hub")
        make_live_campaign(root)
        make_detectors(root)
        for name in ("live", "clients", "detectors"):
            shutil.copytree(root / name, root / "stored" / name, ignore=LEFT_OUT)
        write_archive(root / "stored", SECOND_FIXTURES)
