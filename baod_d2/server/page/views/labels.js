// The answered images, or those that are left to the model, as a gallery. A click opens one for correction.

import { call, pause } from "../net/api.js";
import { isBatch } from "../net/batches.js";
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
import { ObjectsView } from "./label-objects.js";
import { ADDRESSES, POLL_MILLISECONDS, aboutModel, tabs } from "./label-tabs.js";
import { LabelWalk, fetchLabels } from "./label-walk.js";

/** @import { Label, Labels } from "../net/label-types.js" */

const ON_A_PAGE = 24;
const MOST_NAMES = 4;

/** @type {(label: Label) => HTMLElement} returns its photo with its marks, which is tried again if it fails to load */
function thumbnail({ image, boxes, points, suggested }) {
  const picture = h("span", { class: "picture" });
  const onerror = () => {
    fill(picture, "This image cannot be loaded.");
    whenReached(() => picture.isConnected && load());
  };
  const load = () => {
    const photo = h("img", { src: `api/${pathOf(image, CELL_SIZE)}`, alt: "", loading: "lazy", onerror });
    const dashed = suggested && marks(whole(image), suggested);
    dashed?.classList.add("suggested");
    return fill(picture, photo, marks(whole(image), boxes, points), dashed);
  };
  return load();
}

/** @type {(names: string[], none: string) => HTMLElement} */
function nameList(names, none) {
  const more = names.length > MOST_NAMES ? `+${names.length - MOST_NAMES}` : !names.length && none;
  return h("span", { class: "names" }, ...names.slice(0, MOST_NAMES).map(className), more);
}

/** @type {(label: Label, onclick: () => void) => HTMLElement} */
function card(label, onclick) {
  const { image, present, boxed, stage, evaluation, doubt } = label;
  const kind = STAGES[stage] + (evaluation ? ", to measure by" : "");
  return h(
    "button",
    { class: "card", onclick },
    thumbnail(label),
    nameList(present, boxed ? "No objects" : "None found"),
    h("span", { class: "file" }, h("bdi", {}, image.name), h("span", {}, kind)),
    doubt && h("span", { class: "doubt" }, sentence(doubt.reason)),
  );
}

/** @type {(label: Label, onclick: () => void) => HTMLElement} */
function unfinishedCard(label, onclick) {
  const { image, present, stage, suggested } = label;
  const names = [...new Set([...present, ...(suggested ?? []).map(({ name }) => name)])];
  const badge = suggested && h("span", { class: "badge" }, `Model: ${count(suggested.length, "box", "boxes")}`);
  return h(
    "button",
    { class: "card", onclick },
    thumbnail(label),
    nameList(names, suggested ? "None found" : "Not looked at yet"),
    h("span", { class: "file" }, h("bdi", {}, image.name), stage && h("span", {}, STAGES[stage]), badge),
  );
}

/** The editor has the address of its gallery and `/IMAGE`, so the browser's Back leads from it to where it was opened. */
export class LabelsView {
  #tabs = h("div");
  #filter = h("select", { "aria-label": "Class", onchange: () => this.#turnTo(0) });
  #summary = h("p", { class: "quiet", role: "status" });
  #actions = h("span", { class: "row" });
  #cards = h("div");
  #gallery = h(
    "div",
    { class: "sheet wide" },
    h("div", { class: "row toolbar" }, this.#tabs, this.#filter, this.#summary, this.#actions),
    this.#cards,
  );
  element = h("div", { class: "view" });
  /** Whether the gallery is that of the images which are left to the model. */
  #unfinished = false;
  /** @type {Label[]} those on the gallery's page */
  #labels = [];
  #offset = 0;
  #scrollTop = 0;
  /** @type {number | null} in the gallery, of the label that the editor showed last */
  #position = null;
  #loads = 0;
  #editor;
  #objects;

  /** @param {string} annotator */
  constructor(annotator) {
    this.#editor = new LabelEditor(annotator, {
      shown: (walk, position) => this.#showEditor(walk, position),
      leave: () => {
        this.#editor.close();
        if (history.state?.fromGallery) history.back();
        else location.hash = this.#unfinished ? ADDRESSES.model : ADDRESSES.answered;
      },
    });
    this.#objects = new ObjectsView(annotator, ({ image, suggested }) => this.#editImages([image.key], suggested));
  }

  /** @type {import("../ui/commands.js").Command} */
  #undo = { label: "Undo the last save", keys: ["z", "mod+z"], run: () => this.#editor.undoSave() };

  get commands() {
    if (this.#editor.element.isConnected) return this.#editor.commands;
    if (this.#objects.element.isConnected) return this.#objects.commands;
    return this.#editor.saves.length ? [this.#undo] : [];
  }

  open() {
    if (location.hash === ADDRESSES.objects) {
      fill(this.element, this.#objects.element);
      return this.#objects.open();
    }
    const unfinished = location.hash.startsWith(ADDRESSES.model);
    const key = location.hash.split("/")[unfinished ? 2 : 1];
    if (unfinished !== this.#unfinished) this.#switchTo(unfinished);
    const chosen = currentName(this.#filter.value);
    const options = campaign.state.classes.map((name) => h("option", { value: name, selected: name === chosen }, name));
    fill(this.#filter, h("option", { value: "" }, "All classes"), ...options);
    fill(this.#tabs, tabs(unfinished ? "model" : "answered"));
    fill(this.element, this.#gallery);
    // The cards of last time may be out of date, and only hold the place until the new ones have come.
    this.#cards.inert = true;
    this.#gallery.scrollTop = this.#scrollTop;
    const position = Math.max(this.#position ?? this.#offset, 0);
    if (key) this.#editImages([key], unfinished);
    else this.#turnTo(position - (position % ON_A_PAGE));
  }

  close() {
    this.#loads += 1;
    if (this.#gallery.isConnected) this.#scrollTop = this.#gallery.scrollTop;
    this.#editor.close();
    this.#objects.close();
  }

  /** @param {boolean} unfinished */
  #switchTo(unfinished) {
    this.#unfinished = unfinished;
    this.#offset = this.#scrollTop = 0;
    this.#position = null;
    for (const part of [this.#cards, this.#summary, this.#actions]) fill(part);
  }

  /** @param {number} offset */
  async #turnTo(offset) {
    const load = ++this.#loads;
    const fetchPage = () => fetchLabels({ offset, name: this.#filter.value }, ON_A_PAGE, this.#unfinished);
    if (!this.#cards.querySelector(".card")) fill(this.#cards, waiting("Loading the labels"));
    try {
      let [page] = await Promise.all([fetchPage(), campaign.refresh()]);
      if (load !== this.#loads) return;
      if (offset && !page.labels.length) return void this.#turnTo(0);
      this.#draw(page, offset);
      while (page.waiting) {
        await pause(POLL_MILLISECONDS);
        if (load !== this.#loads || !this.#gallery.isConnected) return;
        const before = page;
        page = await fetchPage();
        if (load === this.#loads) this.#update(page, before);
      }
    } catch (error) {
      if (load !== this.#loads) return;
      fill(this.#cards, notice("The labels cannot be shown", `${messageOf(error)} The page keeps trying.`));
      whenReached(() => load === this.#loads && this.#turnTo(offset));
    }
  }

  /** @type {(label: Label, index: number) => HTMLElement} */
  #card = (label, index) =>
    (this.#unfinished ? unfinishedCard : card)(label, () => {
      const walk = new LabelWalk(this.#labels, { offset: this.#offset, name: this.#filter.value }, this.#unfinished);
      this.#editor.goTo(walk, this.#offset + index);
    });

  /** @type {(page: Labels, offset: number) => void} */
  #draw(page, offset) {
    this.#labels = page.labels;
    this.#drawSummary(page, offset);
    this.#drawActions(page.total, offset);
    const cards = page.labels.map(this.#card);
    refill(this.#cards, page.total ? h("div", { class: "cards" }, ...cards) : this.#whyEmpty(page));
    this.#cards.inert = false;
    if (offset !== this.#offset) this.#gallery.scrollTop = 0;
    if (this.#position !== null) cards[this.#position - offset]?.scrollIntoView({ block: "nearest" });
    this.#offset = offset;
    this.#position = null;
  }

  /** @type {(page: Labels, before: Labels) => void} replaces only the cards that have changed, so that none flickers */
  #update(page, before) {
    if (!page.total || page.labels.length !== before.labels.length) return this.#draw(page, this.#offset);
    this.#labels = page.labels;
    this.#drawSummary(page, this.#offset);
    if (page.total !== before.total) this.#drawActions(page.total, this.#offset);
    this.#cards.querySelectorAll(".card").forEach((old, index) => {
      if (JSON.stringify(page.labels[index]) === JSON.stringify(before.labels[index])) return;
      const hadFocus = old === document.activeElement;
      const fresh = this.#card(page.labels[index], index);
      old.replaceWith(fresh);
      if (hadFocus) fresh.focus({ preventScroll: true });
    });
  }

  /** @param {Labels} page */
  #whyEmpty(page) {
    const start = h("a", { class: "button primary", href: "#annotate" }, "Annotate");
    const name = this.#filter.value;
    if (!this.#unfinished) return notice(name ? "No image has this class yet" : "There are no labels yet", "", start);
    if (page.waiting) return waiting("Nothing is found yet", aboutModel(page));
    return notice(name ? "The model finds none of this class" : "No image is left to the model", aboutModel(page));
  }

  /** @type {(page: Labels, offset: number) => void} */
  #drawSummary(page, offset) {
    const { total, doubted, labels } = page;
    const images = count(total, "image");
    const left = `${count(total, "unfinished image")}. Dashed boxes are the model's.`;
    const all = this.#filter.value ? `${images} with this class.` : this.#unfinished ? left : aboutCounts();
    const part = total > ON_A_PAGE && `These are ${offset + 1} to ${offset + labels.length}.`;
    const doubts = doubted && `The model doubts ${doubted}, shown first.`;
    this.#summary.textContent = total ? [all, part, doubts, aboutModel(page)].filter(Boolean).join(" ") : "";
  }

  /** @type {(total: number, offset: number) => void} */
  #drawActions(total, offset) {
    /** @type {(text: string, to: number) => HTMLElement} */
    const turn = (text, to) => h("button", { disabled: to < 0 || to >= total, onclick: () => this.#turnTo(to) }, text);
    const drafts = memory.names("correction/").filter((name) => !isBatch(name));
    const unsaved = drafts.map((name) => name.slice("correction/".length));
    const resume = {
      label: `Open ${count(unsaved.length, "unsaved change")}`,
      keys: [],
      run: () => this.#editImages(unsaved, false),
    };
    refill(
      this.#actions,
      unsaved.length > 0 && button(resume),
      this.#editor.saves.length > 0 && button(this.#undo),
      ...(total > ON_A_PAGE ? [turn("Previous", offset - ON_A_PAGE), turn("Next", offset + ON_A_PAGE)] : []),
    );
  }

  /** @type {(keys: string[], unfinished: boolean) => Promise<void>} with the model's boxes, if `unfinished` */
  async #editImages(keys, unfinished) {
    const load = ++this.#loads;
    try {
      const labels = await Promise.all(keys.map((key) => call("GET", `labels/${encodeURIComponent(key)}`)));
      if (load === this.#loads) this.#editor.goTo(new LabelWalk(labels, null, unfinished), 0);
    } catch (error) {
      complain(`The label cannot be opened. ${messageOf(error)}`);
      if (this.#gallery.isConnected) this.#turnTo(this.#offset);
    }
  }

  /** @type {(walk: LabelWalk, position: number) => void} */
  #showEditor(walk, position) {
    if (!this.element.isConnected) return;
    const address = `${walk.unfinished ? ADDRESSES.model : ADDRESSES.answered}/${walk.labels.get(position)?.image.key}`;
    if (Object.values(ADDRESSES).includes(location.hash)) history.pushState({ fromGallery: true }, "", address);
    else history.replaceState(history.state, "", address);
    if (walk.page && walk.unfinished === this.#unfinished) this.#position = walk.inGallery(position);
    if (this.#editor.element.isConnected) return;
    if (this.#gallery.isConnected) this.#scrollTop = this.#gallery.scrollTop;
    this.#objects.close();
    fill(this.element, this.#editor.element);
  }
}
