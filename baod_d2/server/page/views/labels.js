// All labels as a gallery, the doubted ones first. A click opens one for correction.

import { call } from "../net/api.js";
import { campaign } from "../net/campaign.js";
import { CELL_SIZE, pathOf } from "../net/pictures.js";
import { whole } from "../stage/geometry.js";
import { marks } from "../ui/cell.js";
import { className } from "../ui/colours.js";
import { fill, h, refill } from "../ui/dom.js";
import { count, messageOf, sentence } from "../ui/format.js";
import { notice, waiting } from "../ui/notices.js";
import { LabelEditor } from "./label-editor.js";

/** @import { Label, Labels } from "../net/types.js" */

const ON_A_PAGE = 24;
const MOST_NAMES = 4;

/** @type {(label: Label, onclick: () => void) => HTMLElement} */
function card({ image, boxes, points, present, boxed, evaluation, doubt }, onclick) {
  const photo = h("img", { src: `api/${pathOf(image, CELL_SIZE)}`, alt: "", loading: "lazy" });
  const picture = h("span", { class: "picture" }, photo, marks(whole(image), boxes, points));
  photo.addEventListener("error", () => fill(picture, "This image cannot be loaded."));
  const kind = evaluation ? "evaluation" : boxed ? "boxed" : boxes.length ? "partly boxed" : "tagged";
  const more =
    present.length > MOST_NAMES
      ? `+${present.length - MOST_NAMES}`
      : !present.length && (boxed ? "No objects" : "None found");
  return h(
    "button",
    { class: "card", onclick },
    picture,
    h("span", { class: "names" }, ...present.slice(0, MOST_NAMES).map(className), more),
    h("span", { class: "file" }, h("bdi", {}, image.name), h("span", {}, kind)),
    doubt && h("span", { class: "doubt" }, sentence(doubt.reason)),
  );
}

export class LabelsView {
  #filter = h("select", { "aria-label": "Class", onchange: () => this.#turnTo(0) });
  #summary = h("p", { class: "quiet", role: "status" });
  #pager = h("span", { class: "row" });
  #cards = h("div");
  #gallery = h(
    "div",
    { class: "sheet wide" },
    h("div", { class: "row toolbar" }, this.#filter, this.#summary, this.#pager),
    this.#cards,
  );
  element = h("div", { class: "view" });
  /** @type {Label[]} */
  #labels = [];
  #offset = 0;
  #loads = 0;
  #editor;

  /** @param {string} annotator */
  constructor(annotator) {
    this.#editor = new LabelEditor(annotator);
  }

  get commands() {
    return this.#editor.element.isConnected ? this.#editor.commands : [];
  }

  open() {
    const chosen = this.#filter.value;
    const options = campaign.state.classes.map((name) => h("option", { value: name, selected: name === chosen }, name));
    fill(this.#filter, h("option", { value: "" }, "All classes"), ...options);
    fill(this.element, this.#gallery);
    this.#turnTo(this.#offset);
  }

  close() {
    this.#editor.close();
  }

  /** @param {number} offset */
  async #turnTo(offset) {
    const load = ++this.#loads;
    const name = this.#filter.value;
    const query = new URLSearchParams({ offset: String(offset), limit: String(ON_A_PAGE), ...(name && { name }) });
    if (!this.#labels.length) fill(this.#cards, waiting("Loading the labels"));
    try {
      /** @type {Labels} */
      const page = await call("GET", `labels?${query}`);
      if (load !== this.#loads) return;
      if (offset && !page.labels.length) this.#turnTo(0);
      else this.#draw(page, offset);
    } catch (error) {
      const retry = h("button", { onclick: () => this.#turnTo(offset) }, "Try again");
      fill(this.#cards, notice("The labels cannot be shown", messageOf(error), retry));
    }
  }

  /** @type {(page: Labels, offset: number) => void} */
  #draw({ total, doubted, labels }, offset) {
    [this.#labels, this.#offset] = [labels, offset];
    const doubts = doubted ? `. The model doubts ${doubted}, which come first` : "";
    this.#summary.textContent = total
      ? `${offset + 1} to ${offset + labels.length} of ${count(total, "image")}${doubts}.`
      : "";
    /** @type {(text: string, to: number) => HTMLElement} */
    const turn = (text, to) => h("button", { disabled: to < 0 || to >= total, onclick: () => this.#turnTo(to) }, text);
    refill(
      this.#pager,
      ...(total > ON_A_PAGE ? [turn("Previous", offset - ON_A_PAGE), turn("Next", offset + ON_A_PAGE)] : []),
    );
    const cards = labels.map((label, index) => card(label, () => this.#edit(index)));
    const start = h("a", { class: "button primary", href: "#annotate" }, "Annotate");
    const empty = notice(this.#filter.value ? "No image has this class yet" : "There are no labels yet", "", start);
    fill(this.#cards, total ? h("div", { class: "cards" }, ...cards) : empty);
  }

  /** @param {number} index */
  #edit(index) {
    fill(this.element, this.#editor.element);
    this.#editor.show(this.#labels, index, () => this.open());
  }
}
