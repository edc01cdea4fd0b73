"""What a user does with the fixtures of 3f1d500, and what comes of it as plain data.

The release and today's code both run this. Each scenario gets an empty folder.
"""

import io
import json
import zipfile

import PIL.Image

from baod_d2 import Detector
from released.client import annotating, answer_to, body_of, questions_for, send
from released.workspace import baod, extract

SCENARIOS = {}
_BEST_BOXES = 8


def scenario(function):
    SCENARIOS[function.__name__] = function
    return function


def observe(name, root):
    """Return the scenario's outcome as it would come back from a JSON file."""
    extract(root, "shapes", "live", "clients", "detectors")
    return json.loads(json.dumps(SCENARIOS[name](root)))


def stored_by_clients(root, name):
    return json.loads((root / f"clients/{name}.json").read_text())


def _ledger_through(api):
    """The budget, the work of each person and action, and each image's label."""
    state, progress = body_of(api.get("/state")), body_of(api.get("/progress"))
    labels = body_of(api.get("/labels", params={"limit": 200}))["labels"]
    counts = ("id", "classes", "images", "boxed_images", "tagged_images", "partly_boxed_images")
    content = ("image", "boxes", "points", "present", "boxed", "evaluation")
    return {
        "state": {name: state[name] for name in counts},
        "budget": {name: state["budget"][name] for name in ("total", "spent", "left")},
        "work": {part: {row["name"]: row for row in progress[part]} for part in ("annotators", "actions")},
        "labels": {label["image"]["name"]: {name: label[name] for name in content} for label in labels},
    }


@scenario
def predictions(root):
    """The best boxes of the default detector and of one with tiles, from the command and from Python."""
    photo, outcome = root / "shapes/JPEGImages/test_0001.jpg", {}
    for name, model in (("default", root / "live"), ("tiled", root / "detectors/tiled.pth")):
        baod("predict", model, photo, "--out", root / name, "--no-images")
        written = json.loads((root / name / "predictions.json").read_text())
        # Large, and of other proportions than the training images.
        found = Detector.load(model).predict(PIL.Image.open(photo).resize((900, 1100)))
        best = found[:_BEST_BOXES]
        outcome[name] = {
            "written": written | {"annotations": written["annotations"][:_BEST_BOXES]},
            "large": {"bbox": best.boxes.tolist(), "score": best.scores.tolist(), "classes": best.classes.tolist()},
        }
    return outcome


@scenario
def restart(root):
    """The server comes back a second after it was killed, and everyone asks for the questions that they held."""
    leases = stored_by_clients(root, "leases")
    with annotating(root / "live", now=leases["killed_at"] + 1) as api:
        outcome = _ledger_through(api) | {"questions": {}, "history": {}}
        for name, held in leases["questions"].items():
            keep = [question["id"] for question in held]
            outcome["questions"][name] = [one for one in questions_for(api, name, keep) if one["id"] in keep]
            outcome["history"][name] = body_of(api.get("/history", params={"annotator": name, "limit": 3}))
        return outcome


@scenario
def late_answers(root):
    """Long after the leases have ended, the browser's outbox and the answers to the other held questions arrive."""
    leases, storage = stored_by_clients(root, "leases"), stored_by_clients(root, "local_storage")
    waiting = {"Me": [json.loads(entry)["answer"] for key, entry in sorted(storage.items()) if "/outbox/" in key]}
    for name in ("Ada", "Bo"):
        waiting[name] = [answer_to(one, root / "shapes", leases["killed_at"]) for one in leases["questions"][name]]
    with annotating(root / "live", now=leases["killed_at"] + 24 * 3600) as api:
        receipts = [{name: send(api, name, *answers) for name, answers in waiting.items()} for _ in range(2)]
        return {"receipts": receipts[0], "receipts_when_sent_again": receipts[1]} | _ledger_through(api)


@scenario
def requests(root):
    """Every route is called as the released page calls it. Values are kept where they do not hang on a choice."""
    leases, outcome = stored_by_clients(root, "leases"), {}
    now, question = leases["killed_at"] + 1, leases["questions"]["Me"][0]
    image, box = question["image"]["key"], {"name": "square", "x0": 5, "y0": 6, "x1": 40, "y1": 50}
    with annotating(root / "live", now=now) as api:

        def call(title, method, path, *kept, **request):
            response = api.request(method, path, **request)
            outcome[title] = {"status": response.status_code, "type": response.headers.get("content-type")}
            outcome[title] |= {field: response.json()[field] for field in kept}
            return response

        def answer(title, made_at, **reply):
            answers = [{"question": question["id"], "seconds": 7.5, "made_at": made_at, **reply}]
            call(title, "POST", "/answers", "receipts", json={"annotator": "Me", "answers": answers})

        answer("answer", now, boxes=[box])
        answer("the same answer again", now, boxes=[box])
        answer("going back", now + 1, boxes=[box | {"name": "circle"}])
        version = call("label", "GET", f"/labels/{image}", "boxes", "boxed").json()["version"]
        correction = {"annotator": "Ada", "version": version, "boxes": [box, box | {"x0": 60, "x1": 90}]}
        call("correction", "PUT", f"/labels/{image}", "boxes", json=correction)
        call("outdated correction", "PUT", f"/labels/{image}", "code", json=correction | {"boxes": []})
        question = leases["questions"]["Me"][1]
        answer("skip", now + 2, skip=True)
        question = leases["questions"]["Me"][2]
        answer("unknown class", now + 3, boxes=[box | {"name": "oval"}])
        # Its wording may change.
        del outcome["unknown class"]["receipts"][0]["message"]
        call("no answers", "POST", "/answers", "code", json={"annotator": "Me", "answers": []})
        call("leave", "POST", "/leave", json={"annotator": "Me"})

        [fresh, *_] = call("questions", "POST", "/questions", "empty", json={"annotator": "Cy"}).json()["questions"]
        outcome["fresh answer"] = send(api, "Cy", answer_to(fresh, root / "shapes", now + 4))[0]["outcome"]

        for title, query in (("image", {"size": 56}), ("crop", {"crop": "10,20,50,50"})):
            content = call(title, "GET", f"/images/{image}", params=query).content
            outcome[title]["size"] = PIL.Image.open(io.BytesIO(content)).size
        call("unknown image", "GET", f"/images/{'0' * len(image)}", "code")
        call("outlines without a segmenter", "POST", f"/images/{image}/outlines", "code", json={"x": 9, "y": 9})
        photo = (root / "shapes/JPEGImages/test_0001.jpg").read_bytes()
        call("detect", "POST", "/detect", "width", "height", content=photo)
        (root / "downloaded.pth").write_bytes(call("model", "GET", "/downloads/model").content)
        outcome["model"]["classes"] = Detector.load(root / "downloaded.pth").classes
        labels = zipfile.ZipFile(io.BytesIO(call("labels", "GET", "/downloads/labels?format=coco").content))
        outcome["labels"]["has"] = {name: True for name in labels.namelist() if name.endswith(".json")}
        outcome["total"] = call("budget", "PUT", "/budget", json={"total": "1h"}).json()["budget"]["total"]
        call("new class", "POST", "/classes", "classes", json={"name": "star"})
        call("stop", "DELETE", "/training")
    return outcome


def _fields(schema, components, where="", required=True):
    """Flatten a JSON schema: for each field's path, its types, its allowed values, and whether it must be there."""
    types, values, inner = set(), [], {}
    for option in schema.get("anyOf", [schema]):
        option = components[option["$ref"].rpartition("/")[2]] if "$ref" in option else option
        types.add(option.get("type", "any"))
        values += option.get("enum", [])
        if "items" in option:
            inner |= _fields(option["items"], components, f"{where}[]")
        for name, field in option.get("properties", {}).items():
            inner |= _fields(field, components, f"{where}.{name}", name in option.get("required", ()))
    described = "required" if required else "optional"
    return {where: " ".join([described, "|".join(sorted(types)), *values])} | inner


@scenario
def routes(root):
    """For each route, the fields of its request and of its replies, as "required|optional TYPES VALUE ..."."""
    with annotating(root / "live") as api:
        document = body_of(api.get(api.base_url.join("/openapi.json")))
    components, described = document["components"]["schemas"], {}

    def body(part):
        content = part.get("content", {}).get("application/json")
        return _fields(content["schema"], components) if content else {}

    for path, methods in document["paths"].items():
        for method, route in methods.items():
            request = body(route.get("requestBody", {}))
            for parameter in route.get("parameters", ()):
                request |= _fields(parameter["schema"], components, f"?{parameter['name']}", parameter["required"])
            replies = {status: body(reply) for status, reply in route["responses"].items() if status != "5XX"}
            described[f"{method.upper()} {path}"] = {"request": request, "replies": replies}
    return described
