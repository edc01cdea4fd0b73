// All labels as a gallery, the doubted ones first. A click opens one for correction.

import { call } from "../net/api.js";
import { campaign, whenReached } from "../net/campaign.js";
import { currentName } from "../net/classes.js";
import { memory } from "../net/memory.js";
import { CELL_SIZE, pathOf } from "../net/pictures.js";
import { whole } from "../stage/geometry.js";
import { marks } from "../ui/cell.js";
import { className } from "../ui/colours.js";
import { button } from "../ui/commands.js";
import { fill, h, refill } from "../ui/dom.js";
import { count, messageOf, sentence } from "../ui/format.js";
import { complain, notice, waiting } from "../ui/notices.js";
import { STAGES, aboutCounts } from "./counts.js";
import { LabelEditor } from "./label-editor.js";
import { LabelWalk, fetchLabels } from "./label-walk.js";

/** @import { Labels } from "../net/label-types.js" */
/** @import { Label } from "../net/types.js" */

const ON_A_PAGE = 24;
const MOST_NAMES = 4;

/** @type {(label: Label) => HTMLElement} returns its photo with its marks, which is tried again if it fails to load */
function thumbnail({ image, boxes, points }) {
  const picture = h("span", { class: "picture" });
  const onerror = () => {
    fill(picture, "This image cannot be loaded.");
    whenReached(() => picture.isConnected && load());
  };
  const load = () => {
    const photo = h("img", { src: `api/${pathOf(image, CELL_SIZE)}`, alt: "", loading: "lazy", onerror });
    return fill(picture, photo, marks(whole(image), boxes, points));
  };
  return load();
}

/** @type {(label: Label, onclick: () => void) => HTMLElement} */
function card(label, onclick) {
  const { image, present, boxed, stage, evaluation, doubt } = label;
  const kind = STAGES[stage] + (evaluation ? ", to measure by" : "");
  const more =
    present.length > MOST_NAMES
      ? `+${present.length - MOST_NAMES}`
      : !present.length && (boxed ? "No objects" : "None found");
  return h(
    "button",
    { class: "card", onclick },
    thumbnail(label),
    h("span", { class: "names" }, ...present.slice(0, MOST_NAMES).map(className), more),
    h("span", { class: "file" }, h("bdi", {}, image.name), h("span", {}, kind)),
    doubt && h("span", { class: "doubt" }, sentence(doubt.reason)),
  );
}

/** The editor has the address `#labels/IMAGE`, so the browser's Back leads from it to the gallery. */
export class LabelsView {
  #filter = h("select", { "aria-label": "Class", onchange: () => this.#turnTo(0) });
  #summary = h("p", { class: "quiet", role: "status" });
  #actions = h("span", { class: "row" });
  #cards = h("div");
  #gallery = h(
    "div",
    { class: "sheet wide" },
    h("div", { class: "row toolbar" }, this.#filter, this.#summary, this.#actions),
    this.#cards,
  );
  element = h("div", { class: "view" });
  #offset = 0;
  #scrollTop = 0;
  /** @type {number | null} in the gallery, of the label that the editor showed last */
  #position = null;
  #loads = 0;
  #editor;

  /** @param {string} annotator */
  constructor(annotator) {
    this.#editor = new LabelEditor(annotator, {
      shown: (walk, position) => this.#showEditor(walk, position),
      leave: () => {
        this.#editor.close();
        if (history.state?.fromGallery) history.back();
        else location.hash = "#labels";
      },
    });
  }

  /** @type {import("../ui/commands.js").Command} */
  #undo = { label: "Undo the last save", keys: ["z", "mod+z"], run: () => this.#editor.undoSave() };

  get commands() {
    if (this.#editor.element.isConnected) return this.#editor.commands;
    return this.#editor.saves.length ? [this.#undo] : [];
  }

  /** @param {string} [key] of the image whose label to open */
  open(key) {
    const chosen = currentName(this.#filter.value);
    const options = campaign.state.classes.map((name) => h("option", { value: name, selected: name === chosen }, name));
    fill(this.#filter, h("option", { value: "" }, "All classes"), ...options);
    fill(this.element, this.#gallery);
    // The cards of last time may be out of date, and only hold the place until the new ones have come.
    this.#cards.inert = true;
    this.#gallery.scrollTop = this.#scrollTop;
    const position = Math.max(this.#position ?? this.#offset, 0);
    if (key) this.#editImages([key]);
    else this.#turnTo(position - (position % ON_A_PAGE));
  }

  close() {
    this.#loads += 1;
    if (this.#gallery.isConnected) this.#scrollTop = this.#gallery.scrollTop;
    this.#editor.close();
  }

  /** @param {number} offset */
  async #turnTo(offset) {
    const load = ++this.#loads;
    if (!this.#cards.querySelector(".card")) fill(this.#cards, waiting("Loading the labels"));
    try {
      const [page] = await Promise.all([fetchLabels(offset, ON_A_PAGE, this.#filter.value), campaign.refresh()]);
      if (load !== this.#loads) return;
      if (offset && !page.labels.length) this.#turnTo(0);
      else this.#draw(page, offset);
    } catch (error) {
      fill(this.#cards, notice("The labels cannot be shown", `${messageOf(error)} The page keeps trying.`));
      whenReached(() => load === this.#loads && this.#turnTo(offset));
    }
  }

  /** @type {(page: Labels, offset: number) => void} */
  #draw({ total, doubted, labels }, offset) {
    const all = this.#filter.value ? `${count(total, "image")} with this class.` : aboutCounts();
    const part = total > ON_A_PAGE ? ` These are ${offset + 1} to ${offset + labels.length}.` : "";
    const doubts = doubted ? ` The model doubts ${doubted}, shown first.` : "";
    this.#summary.textContent = total ? all + part + doubts : "";
    this.#drawActions(total, offset);
    const page = { offset, name: this.#filter.value };
    const cards = labels.map((label, index) =>
      card(label, () => this.#editor.show(new LabelWalk(labels, page), offset + index)),
    );
    const start = h("a", { class: "button primary", href: "#annotate" }, "Annotate");
    const empty = notice(this.#filter.value ? "No image has this class yet" : "There are no labels yet", "", start);
    fill(this.#cards, total ? h("div", { class: "cards" }, ...cards) : empty);
    this.#cards.inert = false;
    if (offset !== this.#offset) this.#gallery.scrollTop = 0;
    if (this.#position !== null) cards[this.#position - offset]?.scrollIntoView({ block: "nearest" });
    this.#offset = offset;
    this.#position = null;
  }

  /** @type {(total: number, offset: number) => void} */
  #drawActions(total, offset) {
    /** @type {(text: string, to: number) => HTMLElement} */
    const turn = (text, to) => h("button", { disabled: to < 0 || to >= total, onclick: () => this.#turnTo(to) }, text);
    const unsaved = memory.names("correction/").map((name) => name.slice("correction/".length));
    const resume = {
      label: `Open ${count(unsaved.length, "unsaved change")}`,
      keys: [],
      run: () => this.#editImages(unsaved),
    };
    refill(
      this.#actions,
      unsaved.length > 0 && button(resume),
      this.#editor.saves.length > 0 && button(this.#undo),
      ...(total > ON_A_PAGE ? [turn("Previous", offset - ON_A_PAGE), turn("Next", offset + ON_A_PAGE)] : []),
    );
  }

  /** @param {string[]} keys */
  async #editImages(keys) {
    const load = ++this.#loads;
    try {
      const labels = await Promise.all(keys.map((key) => call("GET", `labels/${encodeURIComponent(key)}`)));
      if (load === this.#loads) this.#editor.show(new LabelWalk(labels, null), 0);
    } catch (error) {
      complain(`The label cannot be opened. ${messageOf(error)}`);
      this.#turnTo(this.#offset);
    }
  }

  /** @type {(walk: LabelWalk, position: number) => void} */
  #showEditor(walk, position) {
    if (!this.element.isConnected) return;
    const address = `#labels/${walk.labels.get(position)?.image.key}`;
    if (location.hash.startsWith("#labels/")) history.replaceState(history.state, "", address);
    else history.pushState({ fromGallery: true }, "", address);
    if (walk.page) this.#position = position;
    if (!this.#gallery.isConnected) return;
    this.#scrollTop = this.#gallery.scrollTop;
    fill(this.element, this.#editor.element);
  }
}
