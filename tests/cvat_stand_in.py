"""A stand-in for a CVAT server, which needs Docker. It serves on loopback the part of the API that BAOD calls.

The paths and fields are those of CVAT's OpenAPI schema, which cvat-sdk is generated from and checks each answer
against. Uploads and exports behave as CVAT's source says.
"""

import base64
import email
import io
import itertools
import json
import re
import threading
import zipfile
from dataclasses import dataclass, field
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import PurePath
from urllib.parse import parse_qsl, urlsplit
from xml.etree import ElementTree as Tree

import PIL.Image

TOKEN, USER, PASSWORD, SESSION = "token-5f1c9a", "someone", " pass wörd 77", "session-8d2e"
CORNERS = ("xtl", "ytl", "xbr", "ybr")
PAGE_SIZE = 2


@dataclass
class Task:
    id: int
    name: str
    labels: list
    organization: str | None = None
    files: dict = field(default_factory=dict)
    # Each image's boxes and tags by its name, once the upload has finished.
    frames: dict = field(default_factory=dict)
    assignee: str | None = None

    def described(self):
        fields = {"id": self.id, "name": self.name, "organization": None, "target_storage": None}
        summaries = {"jobs": {"completed": 0, "validation": 0}, "labels": {}}
        return fields | summaries | ({"size": len(self.frames)} if self.files else {})

    def upload_annotations(self, text):
        """An image of an unknown name is matched by its id. Returns why the upload failed, if it did."""
        names, frames = list(self.frames), {name: [] for name in self.frames}
        for image in Tree.fromstring(text).findall("image"):
            if image.get("name") not in frames and int(image.get("id")) >= len(names):
                return f"Could not match item id: '{PurePath(image.get('name')).stem}' with any task frame"
            for element in image:
                if element.get("label") not in (label["name"] for label in self.labels):
                    return f"Label '{element.get('label')}' is not registered for this task"
                element.set("source", "file")
                frames[image.get("name") if image.get("name") in frames else names[int(image.get("id"))]].append(
                    element
                )
        self.frames = frames
        return None

    def export(self):
        root = Tree.Element("annotations")
        Tree.SubElement(Tree.SubElement(root, "meta"), "dumped").text = str(datetime.now(UTC))
        for frame, (name, elements) in enumerate(self.frames.items()):
            width, height = map(str, PIL.Image.open(io.BytesIO(self.files[name])).size)
            Tree.SubElement(root, "image", id=str(frame), name=name, width=width, height=height).extend(elements)
        with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
            archive.writestr("annotations.xml", Tree.tostring(root))
        return stream.getvalue()

    def tag(self, image, name):
        self.frames[image].append(Tree.Element("tag", label=name, source="manual"))

    def draw(self, image, boxes):
        """Replace the image's boxes."""
        self.frames[image] = [element for element in self.frames[image] if element.tag == "tag"] + [
            Tree.Element("box", dict(zip(CORNERS, map(str, corners), strict=True)), label=name, source="manual")
            for name, *corners in boxes
        ]


class Server(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"http://127.0.0.1:{self.server_port}"
        self.tasks, self.requests, self.uploads, self.ids = {}, [], {}, itertools.count(1)
        # How many more calls are answered before one fails; `None` for all.
        self.calls_left = None
        # How many more exports are refused, as while the same one runs.
        self.exports_refused = 0
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def task(self, task_list):
        [task] = (task for task in self.tasks.values() if f"order {task_list} " in task.name)
        return task


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def route(self):
        address, server = urlsplit(self.path), self.server
        self.query = dict(parse_qsl(address.query))
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if server.calls_left is not None:
            server.calls_left -= 1
            if server.calls_left < 0:
                # The SDK would retry after a passing fault, and sleep in between.
                return self.answer(403)
        if not address.path.startswith("/api/"):
            return self.answer(200, b"<!doctype html><title>CVAT serves its page at every other path</title>")
        if address.path == "/api/auth/login":
            if json.loads(self.body) != {"username": USER, "password": PASSWORD}:
                return self.answer(400)
            cookies = [("Set-Cookie", f"{name}={SESSION}; Path=/") for name in ("sessionid", "csrftoken")]
            return self.answer(200, {"key": "key"}, cookies)
        logged_in = f"sessionid={SESSION}" in self.headers.get("Cookie", "")
        if not (logged_in or self.headers.get("Authorization") == f"Bearer {TOKEN}"):
            return self.answer(401, {"detail": f"Invalid: {self.headers.get('Authorization')}"})
        self.number = int(match[0]) if (match := re.search(r"\d+", address.path)) else None
        self.task = server.tasks.get(self.number)
        name = "_".join([self.command.lower(), *re.findall("[a-z]+", address.path)[1:]])
        return getattr(self, name, lambda: self.answer(404))()

    do_GET = do_POST = do_PATCH = do_DELETE = route  # noqa: N815

    def answer(self, status, content=b"", headers=()):
        body = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for header in (("Content-Type", "application/json"), ("Content-Length", len(body)), *headers):
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body)

    def in_background(self, failure=None, **more):
        outcome = {"status": "failed", "message": failure} if failure else {"status": "finished", "message": ""}
        self.server.requests.append(outcome | more)
        self.answer(202, {"rq_id": str(len(self.server.requests) - 1)})

    def page(self, rows):
        end = int(self.query.get("page", 1)) * PAGE_SIZE
        more = "more" if end < len(rows) else None
        self.answer(200, {"count": len(rows), "next": more, "results": rows[end - PAGE_SIZE : end]})

    def post_auth_logout(self):
        self.answer(200, {"detail": "Successfully logged out."})

    def get_requests(self):
        operation = {"type": "", "target": "task"}
        fields = {"id": str(self.number), "operation": operation, "created_date": datetime.now(UTC).isoformat()}
        self.answer(200, fields | self.server.requests[self.number])

    def get_tasks(self):
        if self.number:
            return self.answer(200, self.task.described())
        tasks = reversed(self.server.tasks.values())
        return self.page([task.described() for task in tasks if self.query.get("search", "") in task.name])

    def post_tasks(self):
        task = Task(next(self.server.ids), organization=self.headers.get("X-Organization"), **json.loads(self.body))
        self.server.tasks[task.id] = task
        self.answer(201, task.described())

    def delete_tasks(self):
        del self.server.tasks[self.number]
        self.answer(204)

    def get_jobs(self):
        assignee = self.server.tasks[int(self.query["task_id"])].assignee
        self.page([{"issues": {}, "labels": {}, "assignee": assignee and {"username": assignee}}])

    def post_tasks_data(self):
        if self.task.frames:
            return self.answer(400, "Adding more data is not supported")
        if "Upload-Multiple" in self.headers:
            form = email.message_from_bytes(f"Content-Type: {self.headers['Content-Type']}\n\n".encode() + self.body)
            parts = (part for part in form.get_payload() if part.get_filename())
            self.task.files |= {PurePath(part.get_filename()).name: part.get_payload(decode=True) for part in parts}
            return self.answer(200)
        if "Upload-Finish" in self.headers:
            self.task.frames = {name: [] for name in sorted(self.task.files)}
            return self.in_background()
        return self.answer(202)

    def get_tasks_annotations(self):
        content = {"shapes": [], "tags": [], "tracks": []}
        for frame, elements in enumerate(self.task.frames.values()):
            for element in elements:
                kind = {} if element.tag == "tag" else {"type": "rectangle"}
                content["shapes" if kind else "tags"].append({"frame": frame, "label_id": 1, **kind})
        self.answer(200, content)

    def post_tasks_annotations(self):
        if "Upload-Length" in self.headers:
            name = base64.b64decode(self.headers["Upload-Metadata"].split()[1]).decode()
            self.server.uploads[self.number] = b""
            return self.answer(201, b"", [("Location", self.server.address + self.path), ("Upload-Filename", name)])
        if "Upload-Finish" not in self.headers:
            return self.answer(202)
        if self.query["format"] != "CVAT 1.1":
            return self.answer(400)
        return self.in_background(self.task.upload_annotations(self.server.uploads.pop(self.number)))

    def patch_tasks_annotations(self):
        self.server.uploads[self.number] += self.body
        self.answer(204, b"", [("Upload-Offset", len(self.server.uploads[self.number]))])

    def post_tasks_dataset_export(self):
        if self.server.exports_refused:
            self.server.exports_refused -= 1
            return self.answer(409, {"rq_id": "0"})
        if self.query["format"] != "CVAT for images 1.1" or not self.task.frames:
            return self.answer(400)
        return self.in_background(result_url=f"{self.server.address}/api/tasks/{self.number}/dataset/download")

    def get_tasks_dataset_download(self):
        self.answer(200, self.task.export())
