// The end of a campaign: the final fit, and the detector and the labels as files.

import { fetchFile } from "../net/api.js";
import { campaign } from "../net/campaign.js";
import { fill, h, refill } from "../ui/dom.js";
import { messageOf } from "../ui/format.js";
import { complain } from "../ui/notices.js";
import { panel, remark } from "../ui/panels.js";
import { aboutCounts } from "./counts.js";
import { aboutFirstModel, aboutLearning, steerTraining } from "./header.js";

/** @type {Record<string, string>} */
const FORMATS = {
  coco: "COCO",
  voc: "Pascal VOC",
  yolo: "YOLO",
  csv: "CSV",
  cvat: "CVAT",
  "label-studio": "Label Studio",
};
const DOWNLOAD_MILLISECONDS = 30 * 60_000;
const USAGE = `baod predict model_final.pth photos/

import baod_d2
found = baod_d2.Detector.load("model_final.pth").predict("photo.jpg")`;

/**
 * Fetched by the page, since a plain link would save an error message as the file.
 * @type {(control: HTMLButtonElement, path: string, name: string) => Promise<void>}
 */
async function download(control, path, name) {
  const label = control.textContent;
  Object.assign(control, { disabled: true, textContent: "Preparing" });
  try {
    const href = URL.createObjectURL(await fetchFile(path, DOWNLOAD_MILLISECONDS));
    h("a", { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  } catch (error) {
    complain(messageOf(error));
  }
  Object.assign(control, { disabled: false, textContent: label });
}

export class DownloadView {
  #minutes = h("input", { type: "number", min: 0.1, max: 10080, step: "any", placeholder: "no limit" });
  #start = h("button", {}, "Start the final fit");
  #form = h(
    "form",
    { class: "one-field", onsubmit: (/** @type {Event} */ event) => this.#fit(event) },
    h("label", {}, h("span", {}, "Minutes at most"), this.#minutes),
    this.#start,
  );
  #fitting = h("div", { class: "stack", role: "status" });
  #aboutModel = remark("");
  #model = h("button", { class: "primary" }, "Download the detector");
  #aboutLabels = remark("");
  #format = h("select", { "aria-label": "Format" });
  #labels = h("button", {}, "Download the labels");
  element = h(
    "div",
    { class: "sheet narrow" },
    panel(
      "Final fit",
      remark("Trains once more, for longer, on all labels. You can close this page while it runs."),
      this.#fitting,
      this.#form,
    ),
    panel("Detector", this.#aboutModel, h("p", { class: "row" }, this.#model), h("pre", {}, USAGE)),
    panel("Labels", this.#aboutLabels, h("p", { class: "row" }, this.#format, this.#labels)),
  );
  /** @type {never[]} */
  commands = [];
  /** @type {boolean | null} */
  #hadModel = null;

  constructor() {
    const { label_formats: formats, name } = campaign.state;
    fill(this.#format, ...formats.map((format) => h("option", { value: format }, FORMATS[format] ?? format)));
    this.#model.addEventListener("click", () => download(this.#model, "downloads/model", "model_final.pth"));
    this.#labels.addEventListener("click", () => {
      const format = this.#format.value;
      download(this.#labels, `downloads/labels?${new URLSearchParams({ format })}`, `${name}-${format}.zip`);
    });
    campaign.addEventListener("change", () => this.element.isConnected && this.open());
  }

  open() {
    const { learning, counts } = campaign.state;
    const boxed = counts.labelled - counts.tagged;
    const [running, hasModel] = [learning.phase === "final", learning.round != null];
    const stop = h("button", { onclick: () => steerTraining("DELETE") }, "Stop");
    const bar = h("progress", { "aria-label": "Final fit", value: learning.progress });
    refill(
      this.#fitting,
      running && h("p", {}, aboutLearning(learning)),
      running && h("p", { class: "row" }, bar, stop),
      !running && learning.error && h("p", { class: "problem" }, `The last training failed: ${learning.error}`),
      !running && learning.is_final && h("p", { class: "success" }, "The final fit is done."),
      !boxed && h("p", {}, "Box some images first."),
    );
    this.#form.hidden = running || !boxed;
    if (hasModel !== this.#hadModel) this.#model.disabled = !(this.#hadModel = hasModel);
    const which = learning.is_final ? "The final fit." : `Model ${learning.round}, as trained while you annotated.`;
    this.#aboutModel.textContent = hasModel ? which : `There is none yet. ${aboutFirstModel(learning)}`;
    this.#aboutLabels.textContent = `${aboutCounts()} The labels come in a zip file.`;
  }

  close() {}

  /** @param {Event} event */
  async #fit(event) {
    event.preventDefault();
    this.#start.disabled = true;
    await steerTraining("POST", { final: true, minutes: this.#minutes.valueAsNumber || null });
    this.#start.disabled = false;
  }
}
