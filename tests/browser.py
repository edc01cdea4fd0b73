"""Chromium, and a person who works the annotation page in it by mouse and keyboard alone."""

import contextlib
import os
import shutil

from playwright.sync_api import expect, sync_playwright

from serving import true_reply

WINDOW = {"width": 1280, "height": 800}
# The page's elements hold only the numbers of its questions, so what the server leases is noted on its way in.
NOTE_LEASES = """{
  const plainFetch = fetch;
  let unstored = {};
  const stored = () => ({ ...JSON.parse(localStorage.getItem("leased") ?? "{}"), ...unstored });
  Object.defineProperty(window, "leased", { get: stored });
  window.fetch = async (address, options) => {
    const reply = await plainFetch(address, options);
    if (address !== "api/questions" || !reply.ok) return reply;
    const questions = (await reply.clone().json()).questions.map((one) => [one.id, one]);
    unstored = { ...stored(), ...Object.fromEntries(questions) };
    try {
      localStorage.setItem("leased", JSON.stringify(unstored));
      unstored = {};
    } catch {}
    return reply;
  };
}"""
SHOWN = """(earlier) => {
  const { state, questions } = document.querySelector(".workspace")?.dataset ?? {};
  const isNew = ["stage", "grid"].includes(state) && questions && questions !== earlier;
  return isNew && questions.split(" ").map((id) => leased[id]);
}"""
WHERE = """() => {
  const { view, corner } = document.querySelector(".stage").dataset;
  return `${view} ${corner}`;
}"""
_NOTE_WRITING = """() => {
  const context = document.querySelectorAll(".stage canvas")[1].getContext("2d");
  const { fillText } = CanvasRenderingContext2D.prototype;
  window.written = [];
  context.fillText = (text, x, y, most) => {
    const { left, top } = context.canvas.getBoundingClientRect();
    written.push([text, left + x, top + y]);
    fillText.call(context, text, x, y, most);
  };
}"""
# Busy machines are slow, and no test is about speed.
PATIENCE = 60_000
# The page takes no answer that comes sooner after its picture than a person can look.
MILLISECONDS_TO_LOOK = 300
expect.set_options(timeout=PATIENCE)


@contextlib.contextmanager
def chromium():
    """$BAOD_BROWSER, the system's Chromium, or else Playwright's own. The shell builds no window for each profile."""
    path = os.environ.get("BAOD_BROWSER") or shutil.which("chromium-headless-shell") or shutil.which("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])


class Person:
    """`faults` collects the page's exceptions, and whatever the content security policy blocked."""

    def __init__(self, context, address):
        self.page, self.faults = context.new_page(), []
        self.page.set_default_timeout(PATIENCE)
        self.page.on("pageerror", lambda error: self.faults.append(error.stack))
        self.page.on("console", lambda line: "Security Policy" in line.text and self.faults.append(line.text))
        self.page.add_init_script(NOTE_LEASES)
        self.page.goto(str(address))

    def questions(self, after=()):
        """Those on the screen, once their pictures are, and once they are no longer those of `after`."""
        shown = self.page.wait_for_function(SHOWN, arg=" ".join(str(one["id"]) for one in after)).json_value()
        self.look()
        return shown

    def look(self):
        self.page.wait_for_timeout(MILLISECONDS_TO_LOOK)

    @contextlib.contextmanager
    def offline(self):
        self.page.wait_for_load_state("networkidle")
        self.page.route("**/api/**", lambda route: route.abort())
        yield
        self.page.unroute_all()

    def counts(self, text):
        expect(self.page.locator(".tally")).to_have_text(text)

    def has_chosen(self, *names):
        expect(self.page.locator(".chips [aria-pressed=true] bdi")).to_have_text(list(names))

    def names_written(self, act):
        """Returns where on the screen each class's name is written over the image, after `act`."""
        self.page.evaluate(_NOTE_WRITING)
        act()
        self.look()
        places = {}
        for text, x, y in self.page.evaluate("written"):
            places.setdefault(text.split()[0], []).append((x, y))
        return places

    def give_name(self, name):
        self.page.get_by_label("Your name").fill(name)
        self.press("Enter")

    def add_class(self, name):
        self.press("/")
        self.page.keyboard.insert_text(name)
        self.press("ArrowUp", "Enter")
        expect(self.page.get_by_role("dialog")).to_be_hidden()

    def question(self, after=None):
        [question] = self.questions([after] if after else ())
        return question

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def sees(self, text):
        expect(self.page.get_by_text(text).filter(visible=True).first).to_be_visible()

    def saved(self):
        expect(self.page.locator("#saving")).to_have_text("Saved")

    def go_to(self, view):
        self.page.get_by_role("navigation").get_by_role("link", name=view).click()

    def _stage(self):
        return self.page.evaluate(WHERE)

    def on_screen(self, *points):
        """Where the page says that these places of the image are. test_coordinates.py does not take its word."""
        left, top, scale, stage_left, stage_top = map(float, self._stage().split())
        return [(stage_left + left + x * scale, stage_top + top + y * scale) for x, y in points]

    def drag_on_screen(self, start, end, **options):
        mouse = self.page.mouse
        mouse.move(*start)
        mouse.down(**options)
        mouse.move(*end)
        mouse.up(**options)

    def drag(self, x0, y0, x1, y1):
        self.drag_on_screen(*self.on_screen((x0, y0), (x1, y1)))

    def click(self, *points):
        for point in self.on_screen(*points):
            self.page.mouse.click(*point)

    def answer(self, question, truth, classes):
        """From the image's true boxes. Suggestions are kept only if all of them are right."""
        from baod_d2.budget.knowledge import Box, iou

        def choose(name):
            if len(classes) <= 9:
                return self.press(str(classes.index(name) + 1))
            self.press("/")
            self.page.keyboard.insert_text(name)
            return self.press("Enter")

        truth = [box for box in truth if box.name in question["classes"]]
        match true_reply(question, truth):
            case {"verdict": verdict}:
                return self.press(verdict[0])
            case {"present": present}:
                return self.press("y" if present else "n")
            case {"choice": choice}:
                return self.press(str(choice + 1))
            case {"tags": tags}:
                for name in tags:
                    choose(name)
            case {"points": points}:
                self.click(*((one["x"], one["y"]) for one in question["points"] if one["name"] in question["classes"]))
                for point in points:
                    choose(point["name"])
                    self.click((point["x"], point["y"]))
            case _:
                shown = [
                    Box(*(one[field] for field in ("name", "x0", "y0", "x1", "y1")))
                    for one in question["boxes"]
                    if one["name"] in question["classes"] and (one["score"] or 1) >= question["threshold"]
                ]
                found = (any(one.name == box.name and iou(one, box) > 0.7 for one in shown) for box in truth)
                if len(shown) != len(truth) or not all(found):
                    self.press(*[".", "x"] * len(shown))
                    for box in truth:
                        choose(box.name)
                        self.drag(*box.corners)
        return self.press("Enter" if truth else "0")
