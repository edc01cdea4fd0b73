// The eight handles of a selected box.

import { around, corners, holds } from "../stage/geometry.js";

/** @import { Point, Rect } from "../stage/geometry.js" */
/** @typedef {{across: "x0" | "x1" | null, down: "y0" | "y1" | null}} Handle the edges that it moves */

/** @type {(rect: Rect) => Point[]} */
export function handlesOf({ x0, y0, x1, y1 }) {
  const points = [x0, (x0 + x1) / 2, x1].flatMap((x) => [y0, (y0 + y1) / 2, y1].map((y) => ({ x, y })));
  return points.toSpliced(4, 1);
}

/**
 * Each edge can be taken along its whole length. In the middle of the box, both fields are null.
 * @type {(rect: Rect, at: Point, reach: number) => Handle | null}
 */
export function handleAt(rect, at, reach) {
  if (!holds(rect, at, reach)) return null;
  // A small box keeps a middle to move it by.
  const [inX, inY] = [rect.x1 - rect.x0, rect.y1 - rect.y0].map((side) => Math.min(reach, side / 3));
  return {
    across: at.x < rect.x0 + inX ? "x0" : at.x > rect.x1 - inX ? "x1" : null,
    down: at.y < rect.y0 + inY ? "y0" : at.y > rect.y1 - inY ? "y1" : null,
  };
}

/** @type {(rect: Rect, handle: Handle, to: Point) => Rect} */
export const resized = (rect, { across, down }, to) =>
  around(corners({ ...rect, ...(across && { [across]: to.x }), ...(down && { [down]: to.y }) }));

/** @param {Handle} handle */
export function cursorOf({ across, down }) {
  const direction = (down ? { y0: "n", y1: "s" }[down] : "") + (across ? { x0: "w", x1: "e" }[across] : "");
  return direction ? `${direction}-resize` : "move";
}
