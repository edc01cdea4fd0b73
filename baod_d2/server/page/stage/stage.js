// The image that fills the window. It zooms and pans, and hands taps and drags to a tool in image coordinates.

import { whenReached } from "../net/campaign.js";
import { inWholePixels, pathOf, picture } from "../net/pictures.js";
import { button } from "../ui/commands.js";
import { h } from "../ui/dom.js";
import { whole } from "./geometry.js";
import { Gestures } from "./gestures.js";
import { Pen } from "./pen.js";
import { Viewport } from "./viewport.js";

/** @import { Point, Rect } from "./geometry.js" */
/** @import { Drag } from "./gestures.js" */

/**
 * @typedef {object} Tool
 * @property {(pen: Pen, marksHidden: boolean) => void} paint
 * @property {(at: Point | null, reach: number) => string} [hover] returns the cursor
 * @property {(at: Point, reach: number) => void} [tap]
 * @property {(from: Point, reach: number) => Drag | null} [drag] with none, a drag pans
 *
 * @typedef {object} Scene
 * @property {import("../net/types.js").Image} image without a key, the server has no sharper copy
 * @property {Tool} tool
 * @property {Rect} [focus] the part that is shown first
 *
 * @typedef {Scene & {bitmap: ImageBitmap, detail?: {bitmap: ImageBitmap, part: Rect}}} Shown
 */

const MARGIN = 14;
const SHARPEN_AFTER_MILLISECONDS = 150;
const LARGEST_DETAIL = 4096;

export class Stage {
  #below = h("canvas");
  #above = h("canvas");
  #hiddenSign = h("p", { class: "sign", hidden: true }, "The boxes are hidden");
  element = h("div", { class: "stage", role: "img" }, this.#below, this.#above, this.#hiddenSign);
  view = new Viewport(MARGIN);
  /** @type {Shown | null} */
  #scene = null;
  /** @type {Rect | null} what a resized window shows, until the person zooms or pans */
  #fitted = null;
  /** @type {{at: Point, reach: number} | null} on the screen */
  #pointer = null;
  #frame = 0;
  #moved = false;
  #timer = 0;
  #marksHidden = false;
  /** Where the stage was in the window, and the window's size, when it was last laid out. */
  #place = { left: 0, top: 0, window: "" };

  constructor() {
    const { view } = this;
    // Input can come between a change of size and the frame in which the observer reports it.
    for (const type of ["pointerdown", "pointermove", "pointerup"]) {
      this.element.addEventListener(type, () => this.#layOutIfResized());
    }
    this.gestures = new Gestures(this.element, {
      hover: (at, reach) => {
        this.#pointer = at && { at, reach };
        this.redraw();
      },
      tap: (at, reach) => this.#scene?.tool.tap?.(view.toImage(at), reach / view.scale),
      drag: (from, reach) => {
        const drag = this.#scene?.tool.drag?.(view.toImage(from), reach / view.scale);
        return drag ? { ...drag, move: (at) => drag.move(view.toImage(at)) } : null;
      },
      pan: (across, down) => this.#steer(() => view.pan(across, down)),
      zoom: (factor, at) => this.#steer(() => view.zoom(factor, at)),
    });
    new ResizeObserver(() => this.#layOut(true)).observe(this.element);
    this.#watchPixelRatio();
    this.#buttons.slice(0, 2).forEach((one, index) => one.setAttribute("aria-label", this.commands[index].label));
  }

  /** @type {import("../ui/commands.js").Command[]} */
  commands = [
    { label: "Zoom in", keys: ["+", "="], shown: "+", repeats: true, run: () => this.#zoom(1.4) },
    { label: "Zoom out", keys: ["-"], repeats: true, run: () => this.#zoom(1 / 1.4) },
    { label: "Fit the whole image", keys: ["f"], run: () => this.#fit(whole(this.view.image)) },
    { label: "Hide or show the boxes", keys: ["h"], run: () => this.#hideMarks(!this.#marksHidden) },
  ];
  #buttons = ["+", "−", "Fit", "Hide"].map((label, index) => {
    const command = this.commands[index];
    return button({ ...command, label, keys: [] }, { title: `${command.label} (${command.keys[0].toUpperCase()})` });
  });
  /** The same commands as buttons, for a bar beside the stage. */
  controls = h("div", { class: "segments view-controls", role: "group", "aria-label": "View" }, ...this.#buttons);

  /**
   * @param {Scene} scene
   * @param {ImageBitmap} bitmap the whole image, at any size
   */
  show(scene, bitmap) {
    this.#scene = { ...scene, bitmap };
    this.#hideMarks(false);
    this.view.image = scene.image;
    this.#fitted = scene.focus ?? whole(scene.image);
    this.element.ariaLabel = scene.image.name;
    this.#layOut();
  }

  clear() {
    this.gestures.cancel();
    this.#scene = null;
  }

  /** Draws the tool again, before the next frame. */
  redraw() {
    this.#frame ||= requestAnimationFrame(() => this.#paint());
  }

  #watchPixelRatio() {
    const changed = () => {
      this.#layOut();
      this.#watchPixelRatio();
    };
    matchMedia(`(resolution: ${devicePixelRatio}dppx)`).addEventListener("change", changed, { once: true });
  }

  #layOutIfResized() {
    const { width, height } = this.element.getBoundingClientRect();
    if (width !== this.view.screen.width || height !== this.view.screen.height) this.#layOut(true);
  }

  /** @param {boolean} holdStill whether the image stays put, if a message or a bar has only pushed the stage's edge */
  #layOut(holdStill = false) {
    const { left, top, width, height } = this.element.getBoundingClientRect();
    if (!width || !height) return;
    const { view } = this;
    const before = this.#place;
    this.#place = { left, top, window: `${innerWidth} ${innerHeight}` };
    view.screen = { width, height };
    if (holdStill && before.window === this.#place.window) {
      view.left += before.left - left;
      view.top += before.top - top;
      this.gestures.shift(before.left - left, before.top - top);
    } else if (this.#fitted) view.fit(this.#fitted);
    else view.pan(0, 0);
    this.#moved = true;
    this.#paint();
  }

  /**
   * @param {() => void} change
   * @param {Rect | null} fitted
   */
  #steer(change, fitted = null) {
    change();
    [this.#fitted, this.#moved] = [fitted, true];
    this.redraw();
  }

  /** @param {Rect} rect */
  #fit(rect) {
    this.#steer(() => this.view.fit(rect), rect);
  }

  /** @param {number} factor */
  #zoom(factor) {
    const { width, height } = this.view.screen;
    this.#steer(() => this.view.zoom(factor, this.#pointer?.at ?? { x: width / 2, y: height / 2 }));
  }

  /** @param {boolean} hidden */
  #hideMarks(hidden) {
    this.#marksHidden = hidden;
    this.#hiddenSign.hidden = !hidden;
    this.#buttons[3].setAttribute("aria-pressed", String(hidden));
    this.redraw();
  }

  /** @param {Shown} scene */
  #paintImage({ image, bitmap, detail }) {
    const pen = new Pen(this.#below, this.view);
    pen.picture(bitmap, whole(image));
    if (detail) pen.picture(detail.bitmap, detail.part);
  }

  #paint() {
    cancelAnimationFrame(this.#frame);
    this.#frame = 0;
    const [scene, view, pointer] = [this.#scene, this.view, this.#pointer];
    if (!scene) return;
    if (this.#moved) {
      this.#moved = false;
      this.#paintImage(scene);
      // Programs that drive the page find the image by these.
      this.element.dataset.corner = `${this.#place.left} ${this.#place.top}`;
      this.element.dataset.view = `${view.left} ${view.top} ${view.scale}`;
      clearTimeout(this.#timer);
      this.#timer = setTimeout(() => this.#sharpen(), SHARPEN_AFTER_MILLISECONDS);
    }
    const cursor = scene.tool.hover?.(pointer && view.toImage(pointer.at), (pointer?.reach ?? 0) / view.scale);
    this.element.style.cursor = cursor ?? "grab";
    const pen = new Pen(this.#above, view);
    scene.tool.paint(pen, this.#marksHidden);
  }

  /** Fetches the part in view, where the screen has more pixels for it than the copy of the whole image has. */
  async #sharpen() {
    const [scene, view] = [this.#scene, this.view];
    if (!scene?.image.key) return;
    const needed = Math.min(view.scale * devicePixelRatio, 1);
    if (scene.bitmap.width >= 0.9 * needed * scene.image.width) return;
    const part = inWholePixels(view.part);
    const side = Math.max(part.x1 - part.x0, part.y1 - part.y0) * needed;
    const size = Math.min(256 * Math.ceil(side / 256), LARGEST_DETAIL);
    const timer = this.#timer;
    // If this fails, the coarse copy does meanwhile.
    const bitmap = await picture(pathOf(scene.image, size, part)).loaded.catch(() => null);
    if (scene !== this.#scene || timer !== this.#timer) return;
    if (!bitmap) {
      whenReached(() => timer === this.#timer && this.#sharpen());
      return;
    }
    scene.detail = { bitmap, part };
    this.#paintImage(scene);
  }
}
