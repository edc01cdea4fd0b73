// Draws boxes, points and the crosshair over an image. It takes image coordinates, and keeps lines thin at any zoom.

import { around, clamp, corners } from "./geometry.js";

/** @import { Point, Rect } from "./geometry.js" */

const INK = "#0d0f12";
const LABEL_HEIGHT = 17;
const LONGEST_LABEL = 240;

export class Pen {
  /**
   * Sizes the canvas for the screen's pixel ratio, and clears it.
   * @param {HTMLCanvasElement} canvas
   * @param {import("./viewport.js").Viewport} view
   */
  constructor(canvas, view) {
    const { width, height } = view.screen;
    const [across, down] = [width, height].map((side) => Math.max(Math.round(side * devicePixelRatio), 1));
    if (canvas.width !== across || canvas.height !== down) Object.assign(canvas, { width: across, height: down });
    this.view = view;
    this.context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    this.context.setTransform(across / width, 0, 0, down / height, 0, 0);
    this.context.clearRect(0, 0, width, height);
    this.context.font = "600 11.5px system-ui, sans-serif";
    this.context.textBaseline = "middle";
  }

  /**
   * @param {Rect} rect
   * @returns {[number, number, number, number]}
   */
  #onScreen(rect) {
    const [from, to] = corners(rect).map(this.view.toScreen);
    return [from.x, from.y, to.x - from.x, to.y - from.y];
  }

  /**
   * Strokes the current path over a dark line, so that it shows on any background.
   * @param {string} colour
   * @param {number} width
   */
  #stroke(colour, width, dashed = false) {
    Object.assign(this.context, { strokeStyle: "#0008", lineWidth: width + 1.5 }).stroke();
    this.context.setLineDash(dashed ? [7, 4] : []);
    Object.assign(this.context, { strokeStyle: colour, lineWidth: width }).stroke();
    this.context.setLineDash([]);
  }

  /**
   * @param {ImageBitmap} bitmap
   * @param {Rect} part where in the image it lies
   */
  picture(bitmap, part) {
    const place = this.#onScreen(part);
    // Close up, sharp pixels show where an edge is.
    this.context.imageSmoothingEnabled = place[2] / bitmap.width < 8;
    this.context.drawImage(bitmap, ...place);
  }

  /**
   * @param {Rect} rect
   * @param {string} colour
   */
  box(rect, colour, { dashed = false, filled = false, width = 2 } = {}) {
    const { context } = this;
    context.beginPath();
    context.rect(...this.#onScreen(rect));
    if (filled) Object.assign(context, { fillStyle: colour, globalAlpha: 0.14 }).fill();
    context.globalAlpha = 1;
    this.#stroke(colour, width, dashed);
  }

  /**
   * Returns where a box's name could stand: in its top left corner, or above it (below, at the top of the screen).
   * @type {(rect: Rect, text: string) => {inside: Rect, outside: Rect}}
   */
  placesForLabel(rect, text) {
    const { context, view } = this;
    const [left, top, , height] = this.#onScreen(rect);
    const length = Math.min(context.measureText(text).width, LONGEST_LABEL) + 10;
    const x = clamp(left - 1, 0, view.screen.width - length);
    const below = top + height + LABEL_HEIGHT < view.screen.height ? top + height + 1 : 0;
    const at = (/** @type {number} */ y) =>
      around(corners({ x0: x, y0: y, x1: x + length, y1: y + LABEL_HEIGHT }).map(view.toImage));
    return { inside: at(Math.max(top, 0)), outside: at(top > LABEL_HEIGHT ? top - LABEL_HEIGHT - 1 : below) };
  }

  /** @type {(place: Rect, text: string, colour: string) => void} */
  labelAt(place, text, colour) {
    const { context } = this;
    const [x, y, length, height] = this.#onScreen(place);
    context.beginPath();
    context.roundRect(x, y, length, height, 3);
    Object.assign(context, { fillStyle: colour }).fill();
    Object.assign(context, { fillStyle: INK }).fillText(text, x + 5, y + height / 2 + 0.5, LONGEST_LABEL);
  }

  /** @type {(rect: Rect, text: string, colour: string) => void} writes beside the box, where it hides none of it */
  label(rect, text, colour) {
    this.labelAt(this.placesForLabel(rect, text).outside, text, colour);
  }

  /**
   * @param {Point} point
   * @param {string} colour
   */
  dot(point, colour, radius = 5) {
    const { x, y } = this.view.toScreen(point);
    this.context.beginPath();
    this.context.arc(x, y, radius, 0, 2 * Math.PI);
    Object.assign(this.context, { fillStyle: colour }).fill();
    this.#stroke("#fff", 1.5);
  }

  /** @param {Point} point */
  crosshair(point) {
    const { context, view } = this;
    const { x, y } = view.toScreen(point);
    context.beginPath();
    context.moveTo(0, y);
    context.lineTo(view.screen.width, y);
    context.moveTo(x, 0);
    context.lineTo(x, view.screen.height);
    Object.assign(context, { strokeStyle: "#0004", lineWidth: 2 }).stroke();
    Object.assign(context, { strokeStyle: "#fff9", lineWidth: 1 }).stroke();
  }

  /**
   * Dims everything but one rectangle.
   * @param {Rect} rect
   */
  spotlight(rect) {
    const { context, view } = this;
    context.beginPath();
    context.rect(0, 0, view.screen.width, view.screen.height);
    context.rect(...this.#onScreen(rect));
    Object.assign(context, { fillStyle: `${INK}55` }).fill("evenodd");
  }
}
