// Which part of an image is on the screen. Screen positions are CSS pixels, so no pixel ratio enters a coordinate.

import { around, clamp, corners, whole, within } from "./geometry.js";

/** @import { Point, Rect, Size } from "./geometry.js" */

const LARGEST_SCALE = 40;

export class Viewport {
  /** @type {Size} */
  image = { width: 1, height: 1 };
  /** @type {Size} */
  screen = { width: 1, height: 1 };
  scale = 1;
  left = 0;
  top = 0;

  /** @param {number} margin the space around a fitted image, from which a drag can start outside its edge */
  constructor(margin) {
    this.margin = margin;
  }

  /** @type {(point: Point) => Point} */
  toImage = ({ x, y }) => ({ x: (x - this.left) / this.scale, y: (y - this.top) / this.scale });

  /** @type {(point: Point) => Point} */
  toScreen = ({ x, y }) => ({ x: x * this.scale + this.left, y: y * this.scale + this.top });

  /** The part of the image that is on the screen. */
  get part() {
    return around(corners(whole(this.screen)).map((corner) => within(this.toImage(corner), this.image)));
  }

  /** @param {Rect} rect */
  #scaleToFit({ x0, y0, x1, y1 }) {
    const room = (/** @type {number} */ side) => Math.max(side - 2 * this.margin, 1);
    return Math.min(room(this.screen.width) / (x1 - x0), room(this.screen.height) / (y1 - y0), LARGEST_SCALE);
  }

  /** @param {Rect} rect */
  fit(rect) {
    this.scale = this.#scaleToFit(rect);
    this.left = (this.screen.width - (rect.x0 + rect.x1) * this.scale) / 2;
    this.top = (this.screen.height - (rect.y0 + rect.y1) * this.scale) / 2;
    this.pan(0, 0);
  }

  /**
   * @param {number} factor
   * @param {Point} at the place on the screen that stays where it is
   */
  zoom(factor, at) {
    const fixed = this.toImage(at);
    this.scale = clamp(this.scale * factor, this.#scaleToFit(whole(this.image)), LARGEST_SCALE);
    this.left = at.x - fixed.x * this.scale;
    this.top = at.y - fixed.y * this.scale;
    this.pan(0, 0);
  }

  /**
   * The image never leaves the screen, and is centred where it fits.
   * @param {number} across
   * @param {number} down
   */
  pan(across, down) {
    /** @type {(offset: number, spare: number) => number} */
    const limited = (offset, spare) =>
      clamp(offset, Math.min(spare - this.margin, spare / 2), Math.max(this.margin, spare / 2));
    this.left = limited(this.left + across, this.screen.width - this.image.width * this.scale);
    this.top = limited(this.top + down, this.screen.height - this.image.height * this.scale);
  }
}
