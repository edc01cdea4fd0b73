// One page of objects as a grid of crops: which are selected, and what has been done to them.

import { clamp } from "../stage/geometry.js";
import { className } from "../ui/colours.js";
import { fill, h } from "../ui/dom.js";
import { percent } from "../ui/format.js";
import { cropsOf } from "./label-crops.js";

/** @import { ShownObject } from "../net/label-types.js" */
/** @import { Command } from "../ui/commands.js" */
/** @import { Child } from "../ui/dom.js" */

/**
 * @typedef {object} Change
 * @property {number} madeAt names its batch
 * @property {string | null} name the new class, or null if it is deleted
 * @property {boolean} [inConflict] whether someone else's change stands in its place
 */

/** @type {(object: ShownObject, change: Change | undefined) => Child[]} */
function captionOf({ box, suggested, evaluation }, change) {
  if (change?.inConflict) return ["Changed meanwhile"];
  if (change?.name === null) return ["Deleted"];
  if (change) return change.name === box.name ? ["Confirmed"] : ["→", className(change.name)];
  if (box.score != null) return [`${suggested ? "Model" : "Unchecked"} ${percent(box.score)}`];
  return [evaluation ? "To measure by" : "Answered"];
}

/** Changed objects keep their places, so that nothing moves under the pointer. */
export class ObjectGrid {
  /** @type {Set<number>} */
  selected = new Set();
  /** @type {Map<number, Change>} by the objects' positions */
  changes = new Map();
  /** The position that the keyboard is at, and from which Shift extends the selection. */
  cursor = 0;
  isUntouched = true;
  #anchor = 0;
  #cells;

  /**
   * @param {ShownObject[]} objects
   * @param {() => void} changed
   */
  constructor(objects, changed) {
    this.objects = objects;
    this.changed = changed;
    this.#cells = cropsOf(objects).map((picture, position) => {
      const onclick = (/** @type {MouseEvent} */ event) => this.#press(position, event.shiftKey);
      const attributes = { class: "crop", title: objects[position].image.name, onclick };
      return h("button", attributes, picture, h("span", { class: "about" }));
    });
    this.element = h("div", { class: "crops", role: "group", "aria-label": "Objects" }, ...this.#cells);
    this.#draw();
  }

  /** @type {Command[]} */
  commands = [
    {
      label: "Go to another object",
      keys: ["ArrowLeft", "ArrowUp", "ArrowRight", "ArrowDown"],
      shown: "← ↑ → ↓",
      repeats: true,
      run: (key) => this.#move(key),
    },
    { label: "Select it; with Shift, all up to it", keys: [" "], run: () => this.#press(this.cursor, false) },
    { label: "Select nothing", keys: ["Escape"], run: () => this.#select([]) },
  ];

  /** Selects all on the page, or nothing if they are all selected. */
  selectAll() {
    const open = [...this.objects.keys()].filter((position) => !this.changes.has(position));
    this.#select(this.selected.size < open.length ? open : []);
  }

  /** @type {(positions: number[], change: Change) => void} */
  mark(positions, change) {
    for (const position of positions) this.changes.set(position, change);
    this.#select([]);
  }

  /** @type {(madeAt: number) => number[]} returns the positions of a batch's objects, in the batch's order */
  positionsOf(madeAt) {
    return [...this.changes].flatMap(([position, change]) => (change.madeAt === madeAt ? [position] : []));
  }

  /** @type {(madeAt: number, conflicts: number[]) => void} `conflicts` are positions in the batch */
  markConflicts(madeAt, conflicts) {
    for (const position of this.positionsOf(madeAt).filter((_, index) => conflicts.includes(index))) {
      this.changes.set(position, { madeAt: 0, name: null, inConflict: true });
    }
    this.#draw();
  }

  /** @type {(madeAt: number) => boolean} returns whether the batch was on this page; its objects are selected again */
  unmark(madeAt) {
    const positions = this.positionsOf(madeAt);
    for (const position of positions) this.changes.delete(position);
    if (positions.length) this.#select(positions);
    return positions.length > 0;
  }

  /** @param {number[]} positions */
  #select(positions) {
    this.selected = new Set(positions.filter((position) => !this.changes.has(position)));
    this.isUntouched = false;
    this.#draw();
    this.changed();
  }

  /** @type {(position: number, extend: boolean) => void} */
  #press(position, extend) {
    const [first, last] = [Math.min(this.#anchor, position), Math.max(this.#anchor, position)];
    const range = extend ? [...this.objects.keys()].slice(first, last + 1) : [position];
    const others = [...this.selected].filter((other) => other !== position);
    this.#anchor = this.cursor = position;
    this.#select(!extend && this.selected.has(position) ? others : [...others, ...range]);
    this.#cells[position]?.focus({ preventScroll: true });
  }

  /** @param {string} key */
  #move(key) {
    const columns = getComputedStyle(this.element).gridTemplateColumns.split(" ").length;
    const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[key] ?? 0;
    // The first press only shows where the keyboard is.
    const isInGrid = this.element.contains(document.activeElement);
    if (isInGrid) this.cursor = clamp(this.cursor + step, 0, this.#cells.length - 1);
    this.#select([...this.selected]);
    this.#cells[this.cursor]?.focus();
  }

  #draw() {
    this.#cells.forEach((cell, position) => {
      const change = this.changes.get(position);
      cell.ariaPressed = String(this.selected.has(position));
      cell.ariaDisabled = String(Boolean(change));
      cell.tabIndex = position === this.cursor ? 0 : -1;
      cell.dataset.state = change
        ? change.name
          ? "renamed"
          : "gone"
        : this.objects[position].suggested
          ? "model"
          : "";
      fill(cell.children[1], ...captionOf(this.objects[position], change));
    });
  }
}
