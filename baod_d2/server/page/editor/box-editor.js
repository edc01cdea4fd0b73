// The boxes on one image, and the pointer's work on them: drawing, selecting, moving and resizing.

import { around, shifted, smallestAt, within } from "../stage/geometry.js";
import { colourOf } from "../ui/colours.js";
import { hint } from "../ui/notices.js";
import { cursorOf, handleAt, handlesOf, resized } from "./handles.js";
import { History } from "./history.js";
import { paintBoxes } from "./paint-boxes.js";

/** @import { Box } from "../net/types.js" */
/** @import { Point, Rect, Size } from "../stage/geometry.js" */
/** @import { Drag } from "../stage/gestures.js" */
/** @import { Pen } from "../stage/pen.js" */

/**
 * @typedef {object} Maker a way to make boxes by clicking, beside dragging
 * @property {(at: Point) => unknown} tap
 * @property {boolean} takesEveryTap whether a tap on another box is its own too, and selects nothing
 * @property {() => boolean} undo whether it had a click to take back
 * @property {(pen: Pen) => void} paint
 * @property {() => void} stop
 * @property {boolean} busy whether a box is half made
 */

const SMALLEST_SIDE = 1;

export class BoxEditor {
  /** @type {Box | null} */
  selected = null;
  /** @type {Maker | null} */
  maker = null;
  /** Suggestions with a lower score are neither shown nor kept. */
  threshold = 0;
  /** Whether the boxes that it began with, as from a model or a finished label, cover the image's objects. */
  looksComplete = false;
  /** @type {((box: Box) => void) | null} hears of each box that the person makes */
  added = null;
  /** @type {Box | null} */
  #hovered = null;
  /** @type {Point | null} */
  #pointer = null;
  /** @type {Box | null} the box that a drag is making, or changing from `selected` */
  #dragged = null;

  /**
   * @param {Size} image
   * @param {Box[]} boxes
   * @param {() => string} currentClass
   * @param {() => void} changed
   */
  constructor(image, boxes, currentClass, changed) {
    this.image = image;
    this.currentClass = currentClass;
    this.changed = changed;
    this.history = new History(boxes, () => this.select(this.selected));
  }

  get shown() {
    return this.history.value.filter(({ score }) => score == null || score >= this.threshold);
  }

  /** @param {Box | null} box */
  select(box) {
    this.selected = box && this.shown.includes(box) ? box : null;
    this.changed();
  }

  /** @param {number} step */
  selectNext(step) {
    const { shown, selected } = this;
    const from = selected ? shown.indexOf(selected) : Math.min(-step, 0);
    this.select(shown.at((from + step) % shown.length) ?? null);
  }

  /**
   * The new box stays unselected, so that the next drag draws and the next class key leaves it alone.
   * @param {Rect} rect
   */
  add({ x0, y0, x1, y1 }, name = this.currentClass()) {
    if (Math.min(x1 - x0, y1 - y0) < SMALLEST_SIDE) return null;
    const box = { name, x0, y0, x1, y1 };
    this.selected = null;
    this.history.set([...this.history.value, box]);
    this.added?.(box);
    return box;
  }

  /**
   * A suggestion that is changed becomes the person's own.
   * @param {Box} box
   * @param {Partial<Box>} changes
   */
  change(box, changes) {
    const changed = { ...box, ...changes, score: null };
    if (Math.min(changed.x1 - changed.x0, changed.y1 - changed.y0) < SMALLEST_SIDE) return box;
    if (this.selected === box) this.selected = changed;
    this.history.set(this.history.value.map((other) => (other === box ? changed : other)));
    return changed;
  }

  /** Removes the selected box, or else the one under the pointer. */
  remove() {
    const box = this.selected ?? this.#hovered;
    if (box) this.history.set(this.history.value.filter((other) => other !== box));
  }

  /** @type {(across: number, down: number) => void} */
  nudge(across, down) {
    if (this.selected) this.change(this.selected, shifted(this.selected, across, down, this.image));
  }

  /** @type {(at: Point | null, reach: number) => string} */
  hover(at, reach) {
    const handle = at && this.selected && handleAt(this.selected, at, reach);
    this.#pointer = at && !handle ? within(at, this.image) : null;
    this.#hovered = at && !this.#dragged ? smallestAt(this.shown, at, reach) : null;
    return handle ? cursorOf(handle) : "crosshair";
  }

  /** @type {(at: Point, reach: number) => void} */
  tap(at, reach) {
    const { maker } = this;
    const box = smallestAt(this.shown, at, reach);
    // An object can lie within another's box. The first tap there selects that box, and the second starts a new one.
    if (maker && (maker.takesEveryTap || !box || box === this.selected)) {
      maker.tap(within(at, this.image));
      return this.select(null);
    }
    this.select(box);
    if (maker) hint("The box is selected. To box another object here, click once more.");
  }

  /** @type {(from: Point, reach: number) => Drag} */
  drag(from, reach) {
    const { selected, image } = this;
    const handle = selected && handleAt(selected, from, reach);
    if (!handle) this.select(null);
    /** @type {(to: Point) => Rect} */
    const rectAt = (to) => {
      if (!handle) return around([within(from, image), within(to, image)]);
      if (handle.across || handle.down) return resized(selected, handle, within(to, image));
      return shifted(selected, to.x - from.x, to.y - from.y, image);
    };
    const cancel = () => {
      this.#dragged = null;
      this.changed();
    };
    return {
      move: (to) => (this.#dragged = { ...rectAt(to), name: handle ? selected.name : this.currentClass() }),
      end: () => {
        const box = this.#dragged;
        const slipped = !box || (!handle && Math.max(box.x1 - box.x0, box.y1 - box.y0) < reach);
        if (!slipped && handle) this.change(selected, box);
        else if (!slipped) this.add(box);
        cancel();
        return !slipped;
      },
      cancel,
    };
  }

  /** @type {(pen: Pen, marksHidden: boolean) => void} what is being drawn shows even while the boxes are hidden */
  paint(pen, marksHidden) {
    const { selected } = this;
    const dragged = this.#dragged;
    if (this.#pointer) pen.crosshair(this.#pointer);
    const resting = this.shown.filter((box) => !dragged || box !== selected);
    if (!marksHidden) paintBoxes(pen, resting, [selected, this.#hovered], this.looksComplete);
    if (dragged) pen.box(dragged, colourOf(dragged.name), { width: 1.5 });
    if (selected) for (const handle of handlesOf(dragged ?? selected)) pen.dot(handle, colourOf(selected.name), 4);
    this.maker?.paint(pen);
  }
}
