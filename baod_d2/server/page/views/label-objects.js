// All objects of one class, the odd ones first, where one key renames or deletes those that are selected.

import { ClassBar } from "../editor/class-bar.js";
import { call, pause } from "../net/api.js";
import { Batches } from "../net/batches.js";
import { campaign, whenReached } from "../net/campaign.js";
import { currentName } from "../net/classes.js";
import { memory } from "../net/memory.js";
import { Clock } from "../questions/clock.js";
import { button } from "../ui/commands.js";
import { fill, h, refill } from "../ui/dom.js";
import { count, messageOf } from "../ui/format.js";
import { hint, notice, waiting } from "../ui/notices.js";
import { ObjectGrid } from "./label-grid.js";
import { POLL_MILLISECONDS, aboutModel, tabs } from "./label-tabs.js";

/** @import { Objects, ShownObject } from "../net/label-types.js" */
/** @import { Command } from "../ui/commands.js" */

const ON_A_PAGE = 60;
const LONGEST_PAUSE_MILLISECONDS = 10_000;
const SOURCES = { all: "All boxes", labels: "Answered boxes", model: "The model's boxes" };

/** @type {(objects: ShownObject[]) => string} returns what tells two orders apart */
const orderOf = (objects) => JSON.stringify(objects.map(({ image, box }) => [image.key, box]));

export class ObjectsView {
  #class = h("select", { "aria-label": "Class", onchange: () => this.#showChosen() });
  #source = h(
    "select",
    { "aria-label": "Whose boxes", onchange: () => this.#showChosen() },
    ...Object.entries(SOURCES).map(([value, title]) => h("option", { value }, title)),
  );
  #summary = h("p", { class: "quiet", role: "status" });
  #pages = h("span", { class: "row" });
  #body = h("div");
  #sheet = h(
    "div",
    { class: "sheet wide" },
    h("div", { class: "row toolbar" }, tabs("objects"), this.#class, this.#source, this.#summary, this.#pages),
    this.#body,
  );
  #note = h("p", { class: "note" });
  #classes = h("div", { class: "class-slot" });
  #buttons = h("div", { class: "buttons" });
  element = h(
    "section",
    { class: "objects", "aria-label": "Objects of a class" },
    this.#sheet,
    h(
      "div",
      { class: "dock" },
      h("div", { class: "remarks" }, h("p", { class: "hint", role: "status" }), this.#note),
      this.#classes,
      this.#buttons,
    ),
  );
  #grid = new ObjectGrid([], () => {});
  /** @type {Command[]} */
  #classKeys = [];
  #clock = new Clock(() => {});
  #offset = 0;
  /** Whether the class has objects after those on this page. */
  #hasMore = false;
  /** Whether the server now has other objects for this page. */
  #isOutdated = false;
  #loads = 0;
  #batches;

  /**
   * @param {string} annotator
   * @param {(object: ShownObject) => void} openImage
   */
  constructor(annotator, openImage) {
    this.openImage = openImage;
    this.#batches = new Batches(annotator, (madeAt, conflicts) =>
      conflicts ? this.#grid.markConflicts(madeAt, conflicts) : this.#grid.unmark(madeAt),
    );
  }

  /** @type {Record<string, Command>} */
  #moves = {
    all: { label: "Select all", keys: ["a", "mod+a"], run: () => this.#grid.selectAll() },
    open: { label: "Open its image", keys: ["o"], run: () => this.#openImage() },
    undo: { label: "Undo", keys: ["z", "mod+z"], run: () => this.#undo() },
    remove: {
      label: "Delete",
      keys: ["x", "Delete", "Backspace"],
      shown: "X",
      tone: "no",
      run: () => this.#change(null),
    },
    previous: { label: "Previous", keys: ["p"], run: () => this.#offset && this.#turnTo(this.#offset - ON_A_PAGE) },
    next: { label: "Next", keys: ["n"], run: () => this.#hasMore && this.#turnTo(this.#nextOffset) },
    sort: { label: "Sort again", keys: ["r"], run: () => this.#turnTo(0) },
    class: {
      label: "The previous or next class",
      keys: [",", "."],
      run: (key) => this.#stepClass(key === "." ? 1 : -1),
    },
  };

  get commands() {
    return [...this.#classKeys, ...this.#grid.commands, ...Object.values(this.#moves)];
  }

  open() {
    const shown = memory.get("objects-shown");
    const chosen = currentName(this.#class.value || (shown?.name ?? ""));
    const options = campaign.state.classes.map((name) => h("option", { value: name, selected: name === chosen }, name));
    fill(this.#class, ...options);
    this.#source.value = shown?.source ?? "all";
    const bar = new ClassBar({
      names: () => campaign.state.classes,
      label: "Give the selected objects a class",
      chosen: () => [],
      choose: (name) => this.#change(name),
    });
    this.#classKeys = bar.commands;
    fill(this.#classes, bar.element);
    this.#turnTo(this.#offset);
  }

  close() {
    this.#loads += 1;
    this.#clock.stop();
  }

  #showChosen() {
    memory.set("objects-shown", { name: this.#class.value, source: this.#source.value });
    this.#turnTo(0);
  }

  /** @param {number} step */
  #stepClass(step) {
    const { length, selectedIndex } = this.#class;
    this.#class.selectedIndex = (selectedIndex + step + length) % length;
    this.#showChosen();
  }

  /**
   * The objects that have left their places no longer count, so that the next page skips none. A model's box leaves
   * its place also when it is confirmed, since it is then sorted by its looks.
   */
  get #nextOffset() {
    const { objects, changes } = this.#grid;
    const gone = [...changes].filter(([at, { name }]) => name !== this.#class.value || objects[at].suggested);
    return this.#offset + objects.length - gone.length;
  }

  /** @param {number} wanted the offset */
  async #turnTo(wanted) {
    this.close();
    const load = this.#loads;
    const offset = (this.#offset = Math.max(wanted, 0));
    const query = { name: currentName(this.#class.value), source: this.#source.value, offset: String(offset) };
    /** @type {() => Promise<Objects>} */
    const fetchPage = () => call("GET", `objects?${new URLSearchParams({ ...query, limit: String(ON_A_PAGE) })}`);
    this.#showNotice(waiting("Loading the objects"));
    try {
      await this.#batches.flush();
      /** @type {Objects | null} */
      let page = await fetchPage();
      if (load !== this.#loads) return;
      if (offset && !page.objects.length) return void this.#turnTo(0);
      this.#draw(page);
      let took = 0;
      while (!page || page.waiting || page.uncompared) {
        // Sorting very many objects must leave the server time for answers.
        await pause(POLL_MILLISECONDS + Math.min(4 * took, LONGEST_PAUSE_MILLISECONDS));
        if (load !== this.#loads) return;
        const started = performance.now();
        // Work on the page goes on while the server is away.
        page = await fetchPage().catch(() => null);
        took = performance.now() - started;
        if (page && load === this.#loads) this.#update(page);
      }
    } catch (error) {
      if (load !== this.#loads) return;
      this.#showNotice(notice("The objects cannot be shown", `${messageOf(error)} The page keeps trying.`));
      whenReached(() => load === this.#loads && this.open());
    }
  }

  /** @param {HTMLElement} content */
  #showNotice(content) {
    this.#grid = new ObjectGrid([], () => {});
    this.#hasMore = this.#isOutdated = false;
    fill(this.#body, content);
    fill(this.#summary);
    this.#drawControls();
  }

  /** @param {Objects} page */
  #draw(page) {
    if (!page.total) {
      return this.#showNotice((page.waiting ? waiting : notice)("No object has this class yet", aboutModel(page)));
    }
    this.#grid = new ObjectGrid(page.objects, () => this.#drawControls());
    this.#hasMore = page.total > this.#offset + page.objects.length;
    this.#isOutdated = false;
    fill(this.#body, this.#grid.element);
    this.#clock.start(0);
    this.#drawSummary(page);
    this.#drawControls();
  }

  /** @param {Objects} page takes the place of the one on the screen, unless someone has begun to work on that */
  #update(page) {
    const { objects, isUntouched } = this.#grid;
    const differs = orderOf(page.objects) !== orderOf(objects);
    const isDone = !page.waiting && !page.uncompared;
    const isLookedAt = this.#grid.element.matches(":hover") || this.#sheet.scrollTop > 0;
    if (!objects.length || (differs && isUntouched && (isDone || !isLookedAt))) return this.#draw(page);
    const hasMore = page.total > this.#nextOffset;
    const needsNewControls = differs !== this.#isOutdated || hasMore !== this.#hasMore;
    this.#isOutdated = differs;
    this.#hasMore = hasMore;
    this.#drawSummary(page);
    if (needsNewControls) this.#drawControls();
  }

  /** @param {Objects} page */
  #drawSummary(page) {
    const { total, suggested, uncompared } = page;
    const ofModel = suggested && suggested < total ? `, ${suggested.toLocaleString("en")} of them the model's` : "";
    const part = `These are ${this.#offset + 1} to ${this.#offset + this.#grid.objects.length}.`;
    const sorted = this.#isOutdated ? "Sort again for the new order." : "The odd ones come first.";
    const order = uncompared ? "They go by their shape while they are compared." : sorted;
    const sentences = [`${count(total, "object")}${ofModel}.`, order, total > ON_A_PAGE && part, aboutModel(page)];
    this.#summary.textContent = sentences.filter(Boolean).join(" ");
  }

  #drawControls() {
    const { all, open, undo, remove, previous, next, sort } = this.#moves;
    const { objects, selected } = this.#grid;
    const turns = [button(previous, { disabled: !this.#offset }), button(next, { disabled: !this.#hasMore })];
    // It is always there, since a toolbar that grew would move the grid under the pointer.
    const sorts = button(sort, { class: this.#isOutdated ? "primary" : "plain" });
    refill(this.#pages, sorts, ...(this.#offset || this.#hasMore ? turns : []));
    refill(
      this.#buttons,
      button(all, { class: "plain", disabled: !objects.length }),
      button(open, { class: "plain", disabled: selected.size !== 1 }),
      button(undo, { class: "plain", disabled: !this.#batches.undoable.length }),
      button(remove, { disabled: !selected.size }),
    );
    const charged = [...selected].some((position) => objects[position].suggested);
    const advice = `Choose their class, or delete them.${charged ? " Time on the model's boxes is charged." : ""}`;
    this.#note.textContent = selected.size
      ? `${selected.size} selected. ${advice}`
      : "Select the objects that are wrong.";
    if (selected.size) hint();
  }

  #openImage() {
    const { objects, selected, cursor } = this.#grid;
    const object = objects[selected.size === 1 ? [...selected][0] : cursor];
    if (object) this.#batches.flush().then(() => this.openImage(object));
  }

  /** @param {string | null} name the selected objects' right class, or null to delete them */
  #change(name) {
    const { objects, selected } = this.#grid;
    // A box that nobody has checked is confirmed by its own class.
    const changes = (/** @type {ShownObject} */ { box }) => currentName(box.name) !== name || box.score != null;
    const positions = [...selected].filter((position) => changes(objects[position]));
    const chosen = positions.map((position) => objects[position]);
    if (!chosen.length) return hint(selected.size ? "They have this class already." : "Select some objects first.");
    if (chosen.some(({ suggested }) => suggested) && !campaign.state.budget.left) {
      return hint("The budget is spent, and checking the model's boxes is charged. Raise it in the top bar.");
    }
    const madeAt = this.#batches.change(chosen, name, this.#clock.read());
    this.#clock.start(0);
    this.#grid.mark(positions, { madeAt, name });
    const done = name === null ? "Deleted" : name === currentName(this.#class.value) ? "Confirmed" : "Renamed";
    hint(`${done} ${count(chosen.length, "object")}. Undo takes it back.`);
  }

  #undo() {
    const madeAt = this.#batches.undo();
    if (madeAt === null) return hint("There is nothing to undo.");
    if (!this.#grid.unmark(madeAt)) this.#turnTo(this.#offset);
    hint("The last change is undone.");
  }
}
