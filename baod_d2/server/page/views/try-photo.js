// Runs the detector on a photo that is dropped, pasted or chosen. The photo is not kept.

import { confidenceSlider } from "../editor/confidence.js";
import { paintBoxes } from "../editor/paint-boxes.js";
import { callPatiently } from "../net/api.js";
import { campaign } from "../net/campaign.js";
import { smallestAt } from "../stage/geometry.js";
import { className } from "../ui/colours.js";
import { button } from "../ui/commands.js";
import { fill, h } from "../ui/dom.js";
import { count, messageOf } from "../ui/format.js";
import { notice, waiting } from "../ui/notices.js";
import { aboutFirstModel } from "./header.js";
import { aboutAge } from "./models.js";
import { Workspace } from "./workspace.js";

/** @import { Box, Detected, Model } from "../net/types.js" */

const LARGEST_BYTES = 64e6;

/**
 * Upright, as the server sees it. For a format that only the server can read, the boxes lie on grey.
 * @type {(file: File, found: Detected) => Promise<{bitmap: ImageBitmap, shown: boolean}>}
 */
async function decode(file, { width, height }) {
  const bitmap = await createImageBitmap(file, { imageOrientation: "from-image" }).catch(() => null);
  if (bitmap?.width === width && bitmap.height === height) return { bitmap, shown: true };
  return { bitmap: await createImageBitmap(new ImageData(new Uint8ClampedArray([60, 64, 72, 255]), 1)), shown: false };
}

export class TryView {
  #workspace = new Workspace();
  element = this.#workspace.element;
  /** @type {HTMLInputElement} */
  #input = h("input", {
    type: "file",
    accept: "image/*,.heic",
    hidden: true,
    onchange: () => this.#take(this.#input.files?.[0]),
  });
  /** @type {import("../ui/commands.js").Command} */
  #choose = { label: "Choose a photo", keys: ["o"], tone: "primary", run: () => this.#input.click() };
  #tries = 0;
  #hadModel = false;
  #said = "";

  constructor() {
    this.element.append(this.#input);
    // Dropped anywhere, since the browser would otherwise leave the page for the photo.
    addEventListener("dragover", (event) => event.preventDefault());
    addEventListener("drop", (event) => {
      event.preventDefault();
      this.#take(event.dataTransfer?.files[0]);
    });
    addEventListener("paste", (event) => this.element.isConnected && this.#take(event.clipboardData?.files[0]));
    campaign.addEventListener("change", () => this.element.isConnected && this.open());
  }

  get commands() {
    return this.#workspace.task || !this.#hadModel ? this.#workspace.commands : [this.#choose];
  }

  open() {
    if (this.#tries) return;
    const { models } = campaign.state;
    const text = models[0]
      ? `${models[0].name} runs on it. ${aboutAge(models[0])} The photo is not kept.`
      : aboutFirstModel();
    if (text === this.#said) return;
    this.#said = text;
    this.#hadModel = models.length > 0;
    const annotate = h("a", { class: "button primary", href: "#annotate" }, "Annotate");
    const content = this.#hadModel
      ? notice("Drop a photo here", text, button(this.#choose))
      : notice("There is no detector yet", text, annotate);
    content.classList.toggle("drop", this.#hadModel);
    this.#workspace.say(content);
  }

  close() {
    this.#tries = 0;
    this.#said = "";
    this.#workspace.close();
  }

  /** @param {File | undefined} file */
  async #take(file) {
    if (!file) return;
    location.hash = "#try";
    const [model] = campaign.state.models;
    if (!model) return;
    const attempt = ++this.#tries;
    this.#hadModel = true;
    this.#workspace.say(waiting(`Looking at ${file.name}`, "The first photo takes longest, while the detector loads."));
    try {
      if (file.size > LARGEST_BYTES) throw new Error("It is larger than 64 MB. Try a smaller copy.");
      const found = await callPatiently("POST", `detect?model=${model.kind}`, file);
      const picture = await decode(file, found);
      if (attempt === this.#tries) this.#show(file.name, model, found, picture);
    } catch (error) {
      if (attempt === this.#tries)
        this.#workspace.say(notice(`${file.name} could not be tried`, messageOf(error), button(this.#choose)));
    }
    this.#input.value = "";
  }

  /** @type {(name: string, model: Model, found: Detected, picture: {bitmap: ImageBitmap, shown: boolean}) => void} */
  #show(name, model, { width, height, boxes, thresholds }, { bitmap, shown }) {
    const [total, rule, tallies] = [h("span"), h("span"), h("div", { class: "tallies" })];
    let kept = boxes;
    /** @type {{hovered: Box | null, tapped: Box | null}} these are named even in a crowd */
    const active = { hovered: null, tapped: null };
    /** @param {number | null} least one for all classes, in place of each one's own */
    const filter = (least) => {
      kept = boxes.filter((box) => (box.score ?? 1) >= (least ?? thresholds[box.name]));
      rule.textContent = least == null ? ", with each class's own threshold, as in the downloads" : "";
      total.textContent = kept.length ? `Found ${count(kept.length, "object")}` : "Found nothing at this confidence";
      const times = (/** @type {string} */ found) => kept.filter((box) => box.name === found).length;
      const names = [...new Set(kept.map((box) => box.name))].sort((first, second) => times(second) - times(first));
      fill(tallies, ...names.map((found) => h("span", { class: "found" }, className(found), ` × ${times(found)}`)));
      this.#workspace.stage.redraw();
    };
    const own = Object.values(thresholds);
    const slider = confidenceSlider(own.reduce((sum, one) => sum + one) / own.length, filter);
    /** @type {import("../questions/task.js").Task} */
    const task = {
      prompt: [total],
      note: h(
        "span",
        {},
        `${name} · ${model.name}`,
        rule,
        !shown && " · This browser cannot show the photo, so these are only its boxes.",
      ),
      scene: {
        image: { key: "", name, width, height },
        tool: {
          hover(at, reach) {
            active.hovered = at && smallestAt(kept, at, reach);
            return "grab";
          },
          tap: (at, reach) => {
            active.tapped = smallestAt(kept, at, reach);
            this.#workspace.stage.redraw();
          },
          paint: (pen, hidden) => paintBoxes(pen, hidden ? [] : kept, Object.values(active)),
        },
      },
      tools: [slider.element],
      classes: tallies,
      answers: [{ ...this.#choose, label: "Another photo" }],
      keys: slider.commands,
    };
    filter(null);
    this.#workspace.show(task, { pictures: bitmap, moves: [] });
  }
}
