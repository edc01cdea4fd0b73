// Turns mouse, trackpad, pen and finger input into taps, drags, pans and zooms. Positions are on the screen.

import { distance } from "./geometry.js";

/** @import { Point } from "./geometry.js" */

/**
 * @typedef {object} Drag
 * @property {(at: Point) => void} move
 * @property {() => boolean} end whether it did anything
 * @property {() => void} cancel
 *
 * @typedef {object} Listener `reach` is how far from a thing a pointer of this kind still hits it.
 * @property {(at: Point | null, reach: number) => void} hover
 * @property {(at: Point, reach: number) => void} tap
 * @property {(from: Point, reach: number) => Drag | null} drag with none, the drag pans
 * @property {(across: number, down: number) => void} pan
 * @property {(factor: number, at: Point) => void} zoom
 */

const WHEEL_PAUSE_MILLISECONDS = 200;
const SMALLEST_NOTCH = 50;
const DOUBLE_TAP_MILLISECONDS = 450;
// In reaches: a press that moves less than this, and draws nothing, is a tap that slipped.
const LARGEST_SLIP = 1.5;

/** @type {(first: Point, second: Point) => Point} */
const between = (first, second) => ({ x: (first.x + second.x) / 2, y: (first.y + second.y) / 2 });

/** @param {PointerEvent} event */
const reachOf = (event) => (event.pointerType === "touch" ? 20 : 7);

export class Gestures {
  /** @type {Map<number, Point>} */
  #pointers = new Map();
  /** @type {{from: Point, pans: boolean, moved: boolean, pen: boolean, drag: Drag | null} | null} */
  #press = null;
  #wheel = { time: -Infinity, zooms: false };
  #lastTap = { time: -Infinity, at: { x: 0, y: 0 } };

  /**
   * @param {HTMLElement} element
   * @param {Listener} listener
   */
  constructor(element, listener) {
    this.element = element;
    this.listener = listener;
    element.addEventListener("pointerdown", (event) => this.#down(event));
    element.addEventListener("pointermove", (event) => this.#move(event));
    element.addEventListener("pointerup", (event) => this.#up(event));
    element.addEventListener("pointercancel", (event) => this.#pointers.delete(event.pointerId) && this.cancel());
    element.addEventListener("pointerleave", () => listener.hover(null, 0));
    element.addEventListener("wheel", (event) => this.#scroll(event), { passive: false });
    element.addEventListener("contextmenu", (event) => event.preventDefault());
  }

  /** Gives up the tap or the drag that is under way. */
  cancel() {
    this.#press?.drag?.cancel();
    this.#press = null;
  }

  /**
   * Keeps a press at its place in the window when the element's corner moves, as a message above it makes it.
   * @type {(across: number, down: number) => void}
   */
  shift(across, down) {
    const shifted = (/** @type {Point} */ { x, y }) => ({ x: x + across, y: y + down });
    for (const [id, at] of this.#pointers) this.#pointers.set(id, shifted(at));
    if (this.#press) this.#press.from = shifted(this.#press.from);
    this.#lastTap.at = shifted(this.#lastTap.at);
  }

  /** @param {MouseEvent} event */
  #position(event) {
    const { left, top } = this.element.getBoundingClientRect();
    return { x: event.clientX - left, y: event.clientY - top };
  }

  /** @param {PointerEvent} event */
  #down(event) {
    // The hand that holds a pen rests on the screen.
    if (this.#press?.pen && event.pointerType === "touch") return;
    const from = this.#position(event);
    const pen = event.pointerType === "pen";
    this.cancel();
    if (event.isPrimary) this.#pointers.clear();
    this.#pointers.set(event.pointerId, from);
    this.element.setPointerCapture(event.pointerId);
    const pans = event.button !== 0 || event.shiftKey;
    if (this.#pointers.size === 1) this.#press = { from, pans, pen, moved: false, drag: null };
  }

  /** @param {PointerEvent} event */
  #move(event) {
    const at = this.#position(event);
    const before = this.#pointers.get(event.pointerId);
    if (!before) {
      if (event.pointerType !== "touch") this.listener.hover(at, reachOf(event));
      return;
    }
    this.#pointers.set(event.pointerId, at);
    const other = [...this.#pointers.values()].find((point) => point !== at);
    if (other) return this.#pinch(before, at, other);
    const press = this.#press;
    if (!press || (!press.moved && distance(press.from, at) < reachOf(event) / 2)) return;
    if (!press.moved && !press.pans) press.drag = this.listener.drag(press.from, reachOf(event));
    const slips = !press.drag && !press.pans && distance(press.from, at) < LARGEST_SLIP * reachOf(event);
    if (slips && !press.moved) return;
    press.moved = true;
    if (press.drag) press.drag.move(at);
    else this.listener.pan(at.x - before.x, at.y - before.y);
    this.listener.hover(at, reachOf(event));
  }

  /**
   * @param {Point} before
   * @param {Point} now
   * @param {Point} other the finger that has not moved
   */
  #pinch(before, now, other) {
    const [from, to] = [between(before, other), between(now, other)];
    this.listener.zoom(Math.max(distance(now, other), 1) / Math.max(distance(before, other), 1), from);
    this.listener.pan(to.x - from.x, to.y - from.y);
  }

  /** @param {PointerEvent} event */
  #up(event) {
    if (!this.#pointers.has(event.pointerId)) return;
    this.#move(event);
    this.#pointers.delete(event.pointerId);
    const press = this.#press;
    this.#press = null;
    // A drag that was too short to make anything is a tap too.
    const isTap = press && (press.drag ? !press.drag.end() : !press.moved && !press.pans);
    if (isTap) this.#tap(press.from, event);
  }

  /**
   * Passes a tap on, unless it is the second half of a double click: that counts as one.
   * @param {Point} at
   * @param {PointerEvent} event
   */
  #tap(at, event) {
    const last = this.#lastTap;
    this.#lastTap = { time: event.timeStamp, at };
    const isSecond = event.timeStamp - last.time < DOUBLE_TAP_MILLISECONDS && distance(last.at, at) <= reachOf(event);
    if (!isSecond) this.listener.tap(at, reachOf(event));
  }

  /**
   * A wheel zooms, and two fingers on a trackpad pan. Browsers don't say which it is, but a wheel starts with a whole
   * notch. A pinch on a trackpad arrives as a wheel with Ctrl.
   * @param {WheelEvent} event
   */
  #scroll(event) {
    event.preventDefault();
    const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 33;
    const [across, down] = [event.deltaX * unit, event.deltaY * unit];
    const notch = !across && (unit > 1 || Math.abs(down) >= SMALLEST_NOTCH);
    if (event.timeStamp - this.#wheel.time > WHEEL_PAUSE_MILLISECONDS) this.#wheel.zooms = notch;
    this.#wheel.time = event.timeStamp;
    if (event.ctrlKey || event.metaKey || this.#wheel.zooms) {
      this.listener.zoom(Math.exp(-down / (notch ? 450 : 100)), this.#position(event));
    } else this.listener.pan(-across, -down);
  }
}
