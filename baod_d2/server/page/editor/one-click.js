// A box from one click. The server's segmenter offers up to three, and a key steps through them.

import { call, callPatiently } from "../net/api.js";
import { inWholePixels } from "../net/pictures.js";
import { area, iou, whole } from "../stage/geometry.js";
import { colourOf } from "../ui/colours.js";
import { messageOf } from "../ui/format.js";
import { hint } from "../ui/notices.js";

/** @import { Box, Image } from "../net/types.js" */
/** @import { Point, Rect } from "../stage/geometry.js" */

const IOU_OF_ONE_OBJECT = 0.7;
// A view that holds more of the image gains little detail, and the whole image is prepared already.
const LARGEST_SHARE_TO_CROP = 0.5;

export class OneClick {
  /** @type {Point[]} the clicks that wait for the server */
  #waiting = [];
  /** @type {{box: Box, candidates: Rect[], index: number} | null} */
  #last = null;
  takesEveryTap = false;

  /**
   * @param {import("./box-editor.js").BoxEditor} editor
   * @param {Image} image
   * @param {() => Rect} partInView
   */
  constructor(editor, image, partInView) {
    this.editor = editor;
    this.partInView = partInView;
    this.path = `images/${image.key}`;
    // A click reports the failure, if there is one.
    call("POST", `${this.path}/warm`).catch(() => {});
  }

  get busy() {
    return this.#waiting.length > 0;
  }

  /** @param {Point} at */
  async tap(at) {
    const name = this.editor.currentClass();
    const part = inWholePixels(this.partInView());
    const isZoomed = area(part) < LARGEST_SHARE_TO_CROP * area(whole(this.editor.image));
    const crop = isZoomed ? [part.x0, part.y0, part.x1, part.y1] : null;
    const wanted = () => this.#waiting.includes(at);
    this.#waiting.push(at);
    try {
      /** @type {{boxes: Rect[]}} */
      const { boxes } = await callPatiently("POST", `${this.path}/outlines`, { ...at, crop });
      if (wanted()) this.#take(boxes, name);
    } catch (error) {
      if (wanted()) hint(`${messageOf(error)} You can still drag a box.`);
    }
    if (!wanted()) return;
    this.#waiting = this.#waiting.filter((other) => other !== at);
    this.editor.changed();
  }

  /** @type {(candidates: Rect[], name: string) => void} */
  #take(candidates, name) {
    const [best] = candidates;
    const twin = best && this.editor.shown.find((box) => iou(box, best) > IOU_OF_ONE_OBJECT);
    if (twin) {
      this.editor.select(twin);
      return hint("This object has a box already.");
    }
    const box = best ? this.editor.add(best, name) : null;
    this.#last = box && { box, candidates, index: 0 };
    hint(box ? "" : "No object was found there. Zoom in, or drag a box around it.");
  }

  nextCandidate() {
    const last = this.#last;
    if (!last || !this.editor.shown.includes(last.box)) return hint("Click an object first.");
    last.index = (last.index + 1) % last.candidates.length;
    last.box = this.editor.change(last.box, last.candidates[last.index]);
    hint(`Outline ${last.index + 1} of ${last.candidates.length}`);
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
