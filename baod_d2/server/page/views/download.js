// The results of a campaign: labels for every image, counts, and the detector; and the final fit.

import { campaign } from "../net/campaign.js";
import { ExportJobs } from "../net/exports.js";
import { h, refill } from "../ui/dom.js";
import { panel, remark } from "../ui/panels.js";
import { aboutCounts } from "./counts.js";
import { exportControls } from "./export-job.js";
import { aboutFirstModel, aboutLearning, steerTraining } from "./header.js";
import { ModelChoice, aboutAge } from "./models.js";

/** @import { Child } from "../ui/dom.js" */
/** @import { Export } from "../net/types.js" */

/** @type {Record<string, string>} */
const FORMATS = { yolo: "YOLO", coco: "COCO", voc: "Pascal VOC" };

export class DownloadView {
  #jobs = new ExportJobs();
  #choice = new ModelChoice();
  /** @type {Map<Export["kind"], HTMLButtonElement>} */
  #buttons = new Map();
  #aboutModels = h("div", { class: "stack" });
  #aboutLabels = remark("");
  #format = h(
    "select",
    { "aria-label": "Format" },
    ...campaign.state.label_formats.map((one) =>
      h("option", { value: one, selected: one === "yolo" }, FORMATS[one] ?? one),
    ),
  );
  #withImages = h("input", { type: "checkbox", checked: true });
  #minutes = h("input", { type: "number", min: 0.1, max: 10080, step: "any", placeholder: "no limit" });
  #start = h("button", {}, "Start the final fit");
  #form = h(
    "form",
    { class: "one-field", onsubmit: (/** @type {Event} */ event) => this.#fit(event) },
    h("label", {}, h("span", {}, "Minutes at most"), this.#minutes),
    this.#start,
  );
  #fitting = h("div", { class: "stack", role: "status" });
  element = h(
    "div",
    { class: "sheet narrow" },
    panel("Made with", this.#aboutModels, this.#choice.element),
    panel(
      "Labels",
      remark("A zip with your boxes where you gave them, and elsewhere the model's, which are marked as such."),
      this.#aboutLabels,
      h("p", { class: "row" }, this.#format, h("label", { class: "option" }, this.#withImages, "With the images")),
      ...this.#offer(["all_labels", "Download all labels"], ["labels", "Only people's labels"]),
    ),
    panel(
      "Counts",
      remark(
        "A spreadsheet with a row for each image and a column for each class. Your boxes are counted where you " +
          "gave them, and the model's elsewhere. The last column says whose.",
      ),
      ...this.#offer(["counts", "Download the counts"]),
    ),
    panel(
      "Detector",
      remark("ONNX runs without BAOD. The small one is about a third of the size."),
      ...this.#offer(["onnx", "Download ONNX"], ["small_onnx", "Small ONNX"], ["weights", "Weights for BAOD"]),
    ),
    panel(
      "Final fit",
      remark("Trains once more, for longer, on all labels. You can close this page while it runs."),
      this.#fitting,
      this.#form,
    ),
  );
  /** @type {never[]} */
  commands = [];
  #shown = "";

  constructor() {
    for (const source of [campaign, this.#jobs]) source.addEventListener("change", () => this.#draw());
  }

  /**
   * Returns a row of buttons, the first of them the main one, and the places of their jobs.
   * @param {[Export["kind"], string][]} downloads
   * @returns {Child[]}
   */
  #offer(...downloads) {
    const options = () => ({ model: this.#choice.value, format: this.#format.value, images: this.#withImages.checked });
    const controls = downloads.map(([kind, label]) => exportControls(this.#jobs, kind, label, options));
    controls.forEach(({ button }, index) => this.#buttons.set(downloads[index][0], button));
    controls[0].button.className = "primary";
    return [h("p", { class: "row" }, ...controls.map(({ button }) => button)), ...controls.map(({ status }) => status)];
  }

  open() {
    this.#jobs.isWatched = true;
    this.#draw();
    this.#jobs.refresh();
  }

  close() {
    this.#jobs.isWatched = false;
  }

  #draw() {
    const { learning, counts, models } = campaign.state;
    const { listing, isWatched } = this.#jobs;
    if (!isWatched) return;
    if (listing) this.#choice.show(listing.models);
    const wasReplaced = listing?.final_fit_was_replaced;
    // Drawing the same again would have a screen reader say it again.
    const shown = JSON.stringify([learning, counts, models, wasReplaced, aboutFirstModel()]);
    if (shown === this.#shown) return;
    this.#shown = shown;
    for (const [kind, button] of this.#buttons) button.disabled = !(kind === "labels" ? counts.labelled : counts.boxes);
    this.#choice.element.hidden = !counts.boxes;
    this.#aboutLabels.textContent = counts.labelled ? `People have labelled ${aboutCounts()}` : aboutCounts();
    const first = `Box some images first. There is no detector yet. ${aboutFirstModel()}`;
    refill(this.#aboutModels, !counts.boxes && h("p", {}, first));

    const running = learning.phase === "final";
    const fit = !running && models.find(({ kind }) => kind === "final");
    const stop = h("button", { onclick: () => steerTraining("DELETE") }, "Stop");
    const bar = h("progress", { "aria-label": "Final fit", value: learning.progress });
    const caution = (/** @type {string} */ text) => h("p", { class: "caution-text" }, text);
    refill(
      this.#fitting,
      running && h("p", {}, aboutLearning(learning)),
      running && h("p", { class: "row" }, bar, stop),
      !running && learning.error && h("p", { class: "problem" }, `The last training failed: ${learning.error}`),
      fit && fit.is_current && h("p", { class: "success" }, "The final fit is done."),
      fit && !fit.is_current && caution(`${aboutAge(fit)} Start it again to catch up.`),
      !running &&
        wasReplaced &&
        caution("A newer model has replaced the last final fit, as after a change of classes."),
    );
    this.#form.hidden = running || !counts.boxes;
  }

  /** @param {Event} event */
  async #fit(event) {
    event.preventDefault();
    this.#start.disabled = true;
    await steerTraining("POST", { final: true, minutes: this.#minutes.valueAsNumber || null });
    this.#start.disabled = false;
  }
}
