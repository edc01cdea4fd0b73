// A box from four clicks: on the object's top, bottom, left and right, in any order.

import { around } from "../stage/geometry.js";
import { colourOf } from "../ui/colours.js";

/** @import { Point } from "../stage/geometry.js" */

export class ExtremeClicks {
  /** @type {Point[]} */
  #points = [];

  /** @param {import("./box-editor.js").BoxEditor} editor */
  constructor(editor) {
    this.editor = editor;
  }

  get busy() {
    return this.#points.length > 0;
  }

  /** Objects touch, so once a box is begun, a click on another box counts too. */
  get takesEveryTap() {
    return this.busy;
  }

  /** @param {Point} at */
  tap(at) {
    this.#points.push(at);
    if (this.#points.length === 4) this.editor.add(around(this.#points.splice(0)));
  }

  undo() {
    return Boolean(this.#points.pop());
  }

  stop() {
    this.#points = [];
  }

  /** @param {import("../stage/pen.js").Pen} pen */
  paint(pen) {
    const colour = colourOf(this.editor.currentClass());
    if (this.#points.length > 1) pen.box(around(this.#points), colour, { width: 1 });
    for (const point of this.#points) pen.dot(point, colour, 4);
  }
}
