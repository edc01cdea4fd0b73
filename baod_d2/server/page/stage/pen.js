// Draws boxes, points and the crosshair over an image. It takes image coordinates, and keeps lines thin at any zoom.

import { clamp, corners } from "./geometry.js";

/** @import { Point, Rect } from "./geometry.js" */

const INK = "#0d0f12";
const LABEL_HEIGHT = 17;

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
   * Above the box, or below it at the top of the screen: on it, the text would hide the object.
   * @param {Rect} rect
   * @param {string} text
   * @param {string} colour
   */
  label(rect, text, colour) {
    const { context, view } = this;
    const [left, top, width, height] = this.#onScreen(rect);
    if (left + width < 0 || left > view.screen.width || top + height < 0) return;
    const length = Math.min(context.measureText(text).width, 240) + 10;
    const x = clamp(left - 1, 0, view.screen.width - length);
    const below = top + height + LABEL_HEIGHT < view.screen.height ? top + height + 1 : 0;
    const y = top > LABEL_HEIGHT ? top - LABEL_HEIGHT - 1 : below;
    context.beginPath();
    context.roundRect(x, y, length, LABEL_HEIGHT, 3);
    Object.assign(context, { fillStyle: colour }).fill();
    Object.assign(context, { fillStyle: INK }).fillText(text, x + 5, y + LABEL_HEIGHT / 2 + 0.5, 240);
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
