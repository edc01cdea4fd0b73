// How good the detector is, where the time went, and how well people agree.

import { call } from "../net/api.js";
import { campaign } from "../net/campaign.js";
import { className } from "../ui/colours.js";
import { fill, h } from "../ui/dom.js";
import { count, duration, messageOf, percent, score, sentence } from "../ui/format.js";
import { notice, waiting } from "../ui/notices.js";
import { panel, remark, table, tile } from "../ui/panels.js";
import { aboutCounts } from "./counts.js";
import { curve } from "./curve.js";
import { QUALITY_HEADS, qualityCells, qualityPanel, qualityTiles } from "./quality.js";

/** @import { ClassProgress, Progress, Work } from "../net/types.js" */

const REFRESH_MILLISECONDS = 5000;

/** @type {Record<string, string>} */
const ACTIONS = {
  box: "Boxing an image",
  upgrade: "Completing the boxes",
  correct: "Correcting suggestions",
  tag: "Tagging an image",
  tag_class: "Tagging one class",
  verify: "Judging a box",
  pick: "Picking a box",
  click: "Clicking objects",
  skip: "Skipping",
};

/** @param {string} action */
const actionName = (action) => ACTIONS[action] ?? action;

/** @type {(progress: Progress) => boolean} An mAP takes evaluation images, which most campaigns do without. */
const hasMap = (progress) => progress.evaluation_images > 0;

/** @param {number[]} interval */
const span = ([low, high]) => `${score(low)} to ${score(high)}`;

/** @param {Progress} progress */
function aboutMap({
  map_interval: interval,
  map_withheld: withheld,
  evaluation_images: images,
  pooled_classes: pooled,
}) {
  if (!interval) return sentence(withheld ?? "there is no model yet");
  const estimate = pooled ? ` An estimate, with ${count(pooled, "rare class", "rare classes")} scored together.` : "";
  return `90% interval: ${span(interval)}, on ${count(images, "evaluation image")}.${estimate}`;
}

/** @param {Progress} progress */
function tiles(progress) {
  const { gain_of_an_hour: gain, gain_withheld: noGain } = progress;
  const { budget, counts, images } = campaign.state;
  const rise = gain == null ? "–" : gain < 0.1 ? "under 0.1" : `+${score(gain)}`;
  return h(
    "div",
    { class: "tiles" },
    ...qualityTiles(progress),
    hasMap(progress) && tile("mAP", score(progress.map), aboutMap(progress)),
    hasMap(progress) &&
      tile(
        "Another hour",
        rise,
        gain == null ? sentence(`no estimate: ${noGain ?? "it needs an mAP"}`) : "Points of mAP, probably.",
      ),
    tile("Time spent", duration(budget.spent), `Of ${duration(budget.total)}; ${duration(budget.left)} left.`),
    tile(`Labelled, of ${count(images, "image")}`, counts.labelled.toLocaleString("en"), aboutCounts()),
  );
}

/** @param {ClassProgress} figures */
function mapCells({ map, interval, withheld }) {
  const ends = interval &&
    map != null && { "--low": `${interval[0]}%`, "--high": `${interval[1]}%`, "--at": `${map}%` };
  const bar = ends && interval && h("span", { class: "range" }, h("span", { class: "track", ...ends }), span(interval));
  return [score(map), bar || h("span", { class: "quiet" }, withheld)];
}

/** @param {Progress} progress */
function classTable(progress) {
  const rows = progress.classes.map((one) => [
    className(one.name),
    String(one.images),
    String(one.boxes),
    ...qualityCells(progress, one.name),
    ...(hasMap(progress) ? mapCells(one) : []),
  ]);
  return table(
    ["Class", "Images", "Boxes", ...QUALITY_HEADS, ...(hasMap(progress) ? ["AP", "90% interval"] : [])],
    rows,
  );
}

/** @type {(head: string, work: Work[], named: (name: string) => string) => HTMLElement} */
function workTable(head, work, named) {
  if (!work.length) return remark("There are no answers yet.");
  const each = (/** @type {Work} */ { seconds, answers }) => (answers ? `${score(seconds / answers)} s` : "–");
  const rows = work.map((one) => [named(one.name), String(one.answers), duration(one.seconds), each(one)]);
  return table([head, "Answers", "Time", "Each"], rows);
}

/** @param {Progress} progress */
function panels(progress) {
  const agreement = progress.agreement.map((row) => [
    actionName(row.action),
    String(row.pairs),
    percent(row.agreement),
  ]);
  return [
    ...campaign.state.warnings.map((warning) => h("p", { class: "warning" }, warning)),
    tiles(progress),
    qualityPanel(progress),
    hasMap(progress) &&
      panel(
        "Learning curve",
        progress.curve.length > 0 && curve(progress.curve),
        remark(
          progress.curve.length
            ? "mAP against annotation time, with 90% intervals. A line joins models that were scored on the same images."
            : "The curve starts once enough evaluation images are boxed to score a model. They come up among your questions.",
        ),
      ),
    panel("Classes", classTable(progress)),
    h(
      "div",
      { class: "columns" },
      panel("Questions", workTable("Kind", progress.actions, actionName)),
      panel("People", workTable("Name", progress.annotators, String)),
    ),
    panel(
      "Agreement",
      agreement.length > 0 && table(["Kind", "Asked twice", "Agreement"], agreement),
      remark(
        "When several people annotate, a few questions are put to two of them. The second answer changes no label.",
      ),
    ),
  ];
}

export class ProgressView {
  element = h("div", { class: "sheet", tabindex: 0 });
  /** @type {never[]} */
  commands = [];
  #timer = 0;
  #shown = "";

  open() {
    if (!this.#shown) fill(this.element, waiting("Adding up"));
    this.#load();
    this.#timer = setInterval(() => document.hidden || this.#load(), REFRESH_MILLISECONDS);
  }

  close() {
    clearInterval(this.#timer);
  }

  async #load() {
    try {
      const progress = await call("GET", "progress");
      const shown = JSON.stringify([progress, campaign.state.budget, campaign.state.counts, campaign.state.warnings]);
      if (shown !== this.#shown) fill(this.element, ...panels(progress));
      this.#shown = shown;
    } catch (error) {
      if (!this.#shown) fill(this.element, notice("The progress cannot be shown", messageOf(error)));
    }
  }
}
