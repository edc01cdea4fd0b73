// The start page: asks for the classes, the time and the goal of photos that have no campaign yet.

import { call, failedAs, pause } from "./net/api.js";
import { choice } from "./ui/choices.js";
import { byId, fill, h } from "./ui/dom.js";
import { count, duration, messageOf } from "./ui/format.js";
import { waiting } from "./ui/notices.js";
import { remark } from "./ui/panels.js";

/**
 * @typedef {object} Start
 * @property {"asking" | "reading" | "ready"} phase
 * @property {string} photos
 * @property {string} campaign
 * @property {number} images
 * @property {number} videos
 * @property {string[]} warnings
 * @property {string | null} error
 * @property {number} seconds
 */

const POLL_MILLISECONDS = 500;
const MOST_SHOWN = 40;

const classes = h("textarea", {
  id: "classes",
  rows: 2,
  required: true,
  placeholder: "gull, tern",
  spellcheck: "false",
});
const understood = h("p", { class: "row understood", "aria-live": "polite" });
const budget = h("input", { id: "budget-total", required: true, value: "30m", maxlength: 40, autocomplete: "off" });
const problem = h("p", { class: "problem", role: "alert" });
const submit = h("button", { class: "primary" }, "Start annotating");
const skip = h("button", { hidden: true }, "Start without damaged files");
const heading = h("div", { class: "stack" });
const form = h(
  "form",
  { class: "panel questions", onsubmit: begin },
  field("What do you want to find?", classes, "Name the classes, with commas or on lines. You can add more later."),
  understood,
  field("How much time do you have?", budget, "As in 30m or 2h. Only your active time counts, and you can raise it."),
  h(
    "fieldset",
    {},
    h("legend", {}, "What matters most?"),
    choice("goal", "labels", "Labels or counts for these images", "You are asked where the model would be most wrong."),
    choice("goal", "detector", "A detector for new images", "You are asked what teaches the model most.", true),
  ),
  problem,
  h("p", { class: "row" }, submit, skip),
);
const sheet = h("div", { class: "sheet narrow start" }, heading, form);
const elapsed = remark("");
let [shown, requests] = ["", 0];

/** @type {(label: string, control: HTMLElement, help: string) => HTMLElement} */
function field(label, control, help) {
  control.setAttribute("aria-describedby", `${control.id}-help`);
  const advice = h("p", { id: `${control.id}-help`, class: "quiet" }, help);
  return h("div", { class: "field" }, h("label", { for: control.id }, label), advice, control);
}

/** Shows the classes as the server reads them, so that a missing comma is seen before the start. */
async function preview() {
  const typed = classes.value;
  const parts = await call("POST", "start/classes", { classes: typed }).then(
    (/** @type {string[]} */ names) => [
      names.length > 0 && h("span", { class: "quiet" }, `${count(names.length, "class", "classes")}:`),
      ...names.slice(0, MOST_SHOWN).map((name) => h("bdi", {}, name)),
      names.length > MOST_SHOWN && "…",
    ],
    (error) => [h("span", { class: "problem" }, messageOf(error))],
  );
  if (typed === classes.value) fill(understood, ...parts);
}

/** @param {SubmitEvent} event */
async function begin(event) {
  event.preventDefault();
  const goal = new FormData(form).get("goal");
  requests += 1;
  try {
    show(
      await call("POST", "start", {
        classes: classes.value,
        budget: budget.value,
        goal,
        skip_damaged: event.submitter === skip,
      }),
    );
  } catch (error) {
    problem.textContent = messageOf(error);
  }
}

/** @param {Start} start */
function show({ phase, photos, campaign, images, videos, warnings, error, seconds }) {
  if (phase === "ready") return location.reload();
  const contents = [images && count(images, "image"), videos && count(videos, "video")].filter(Boolean).join(" and ");
  elapsed.textContent = seconds > 3 ? `${duration(seconds)} so far.` : "";
  // A start can fail so soon that "reading" is never seen.
  if (`${phase} ${error}` === shown) return;
  shown = `${phase} ${error}`;
  if (phase === "reading") {
    const work = videos ? "The distinct frames of a video are picked, and each image" : "Each";
    const notice = waiting(`Reading ${contents}`, `${work} is opened once, to find damaged files and copies.`);
    notice.append(remark("The first question follows by itself."), elapsed);
    return void fill(byId("main"), notice);
  }
  const kept = `Your files are only read. The answers are kept beside them, in “${campaign}”.`;
  fill(
    heading,
    h("h2", {}, `${contents} in `, h("bdi", {}, photos)),
    remark(`You box objects in some images, and a detector learns to do the rest. ${kept}`),
    ...warnings.map((warning) => h("p", { class: "warning" }, warning)),
  );
  problem.textContent = error && `Nothing was started.\n${error}`;
  skip.hidden = !(error && images + videos > 1);
  fill(byId("main"), sheet);
  (error ? submit : classes).focus();
}

classes.addEventListener("input", preview);
for (;;) {
  const before = requests;
  try {
    const start = await call("GET", "start");
    // A reply that was overtaken would bring the form back.
    if (before === requests) show(start);
    byId("connection").textContent = "";
  } catch (error) {
    // The server has been started again, on the finished campaign.
    if (failedAs(error, "not_found")) location.reload();
    else byId("connection").textContent = messageOf(error);
  }
  await pause(POLL_MILLISECONDS);
}
