// A box that is drawn suggests the others like it in the image.

import { call } from "../net/api.js";
import { iou } from "../stage/geometry.js";

/** @import { Box, Image } from "../net/types.js" */

const IOU_OF_ONE_OBJECT = 0.55;
const MILLISECONDS_TO_NOTICE = 600;

/** @type {(boxes: Box[], box: Box) => boolean} returns whether one of the boxes lies on the same object */
const covers = (boxes, box) => boxes.some((other) => iou(box, other) >= IOU_OF_ONE_OBJECT);

export class Alike {
  /** @type {Set<Box>} all that have been on the screen, so that a deleted one is not suggested again */
  #seen = new Set();
  #addedAt = -Infinity;
  #stopped = false;

  /**
   * @param {import("./box-editor.js").BoxEditor} editor
   * @param {Image} image
   */
  constructor(editor, image) {
    this.editor = editor;
    this.path = `images/${image.key}/alike`;
    this.#noteShown();
  }

  /** Whether suggestions have appeared too recently for a key to have been meant for them. */
  get isUnnoticed() {
    return performance.now() - this.#addedAt < MILLISECONDS_TO_NOTICE;
  }

  #noteShown() {
    for (const box of this.editor.shown) this.#seen.add(box);
    return [...this.#seen];
  }

  /** @param {Box} like */
  async suggest(like) {
    const { editor } = this;
    const body = { like, others: this.#noteShown().map(({ name, x0, y0, x1, y1 }) => ({ name, x0, y0, x1, y1 })) };
    // Drawing goes on just as well without them.
    /** @type {{boxes: Box[]}} */
    const { boxes } = await call("POST", this.path, body).catch(() => ({ boxes: [] }));
    if (this.#stopped || !editor.shown.includes(like)) return;
    const others = this.#noteShown();
    const added = boxes
      .filter((box) => !covers(others, box))
      .map((box) => ({ ...box, score: Math.max(box.score ?? 1, editor.threshold), isAlike: true }));
    if (!added.length) return;
    // The slider must not bring a second box onto one of these objects.
    const shown = new Set(editor.shown);
    editor.history.set([...editor.history.value.filter((box) => shown.has(box) || !covers(added, box)), ...added]);
    this.#noteShown();
    this.#addedAt = performance.now();
  }

  stop() {
    this.#stopped = true;
  }
}
