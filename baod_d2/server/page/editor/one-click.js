// A box from one click. The server's segmenter offers up to three, and a key steps through them.

import { call, callPatiently } from "../net/api.js";
import { colourOf } from "../ui/colours.js";
import { messageOf } from "../ui/format.js";
import { hint } from "../ui/notices.js";

/** @import { Box, Image } from "../net/types.js" */
/** @import { Point, Rect } from "../stage/geometry.js" */

const SLOW_MILLISECONDS = 700;

export class OneClick {
  /** @type {Point[]} the clicks that wait for the server */
  #waiting = [];
  /** @type {{box: Box, candidates: Rect[], index: number} | null} */
  #last = null;

  /**
   * @param {import("./box-editor.js").BoxEditor} editor
   * @param {Image} image
   */
  constructor(editor, image) {
    this.editor = editor;
    this.path = `images/${image.key}`;
    // A click reports the failure, if there is one.
    call("POST", `${this.path}/warm`).catch(() => {});
  }

  get busy() {
    return this.#waiting.length > 0;
  }

  /** @type {(at: Point, onEdge: boolean) => boolean} a click on an edge selects that box */
  tap(at, onEdge) {
    if (!onEdge) this.#outline(at, this.editor.currentClass());
    return !onEdge;
  }

  /** @type {(at: Point, name: string) => Promise<void>} */
  async #outline(at, name) {
    this.#waiting.push(at);
    const wanted = () => this.#waiting.includes(at);
    setTimeout(
      () => wanted() && hint("Finding the outline. The first click on an image takes longest."),
      SLOW_MILLISECONDS,
    );
    try {
      /** @type {{boxes: Rect[]}} */
      const { boxes: candidates } = await callPatiently("POST", `${this.path}/outlines`, at);
      if (!wanted()) return;
      const box = candidates.length ? this.editor.add(candidates[0], name) : null;
      this.#last = box && { box, candidates, index: 0 };
      hint(box ? "" : "No object was found there. Drag a box around it.");
    } catch (error) {
      if (wanted()) hint(`${messageOf(error)} You can still drag a box.`);
    }
    if (!wanted()) return;
    this.#waiting = this.#waiting.filter((other) => other !== at);
    this.editor.changed();
  }

  nextCandidate() {
    const last = this.#last;
    if (!last || !this.editor.shown.includes(last.box)) return hint("Click an object first.");
    last.index = (last.index + 1) % last.candidates.length;
    last.box = this.editor.change(last.box, last.candidates[last.index]);
    hint(`Candidate ${last.index + 1} of ${last.candidates.length}`);
  }

  undo() {
    return Boolean(this.#waiting.pop());
  }

  stop() {
    this.#waiting = [];
  }

  /** @param {import("../stage/pen.js").Pen} pen */
  paint(pen) {
    for (const point of this.#waiting) pen.dot(point, colourOf(this.editor.currentClass()));
  }
}
