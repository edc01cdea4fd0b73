// Points and rectangles, in pixels of the upright image at its full size.

/** @typedef {{x: number, y: number}} Point */
/** @typedef {{x0: number, y0: number, x1: number, y1: number}} Rect */
/** @typedef {{width: number, height: number}} Size */

const SMALLEST_CONTEXT = 160;

/** @type {(value: number, low: number, high: number) => number} */
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** @type {(point: Point, size: Size) => Point} */
export const within = ({ x, y }, { width, height }) => ({ x: clamp(x, 0, width), y: clamp(y, 0, height) });

/** @type {(first: Point, second: Point) => number} */
export const distance = (first, second) => Math.hypot(first.x - second.x, first.y - second.y);

/** @type {(rect: Rect) => number} */
export const area = ({ x0, y0, x1, y1 }) => (x1 - x0) * (y1 - y0);

/** @type {(first: Rect, second: Rect) => number} the area that they share */
export const overlap = (first, second) =>
  Math.max(Math.min(first.x1, second.x1) - Math.max(first.x0, second.x0), 0) *
  Math.max(Math.min(first.y1, second.y1) - Math.max(first.y0, second.y0), 0);

/** @type {(first: Rect, second: Rect) => number} intersection over union */
export const iou = (first, second) => overlap(first, second) / (area(first) + area(second) - overlap(first, second));

/** @type {(rect: Rect) => Point[]} */
export const corners = ({ x0, y0, x1, y1 }) => [
  { x: x0, y: y0 },
  { x: x1, y: y1 },
];

/** @type {(size: Size) => Rect} */
export const whole = ({ width, height }) => ({ x0: 0, y0: 0, x1: width, y1: height });

/** @type {(points: Point[]) => Rect} */
export function around(points) {
  const [xs, ys] = [points.map(({ x }) => x), points.map(({ y }) => y)];
  return { x0: Math.min(...xs), y0: Math.min(...ys), x1: Math.max(...xs), y1: Math.max(...ys) };
}

/** @type {(rect: Rect, point: Point, margin?: number) => boolean} */
export const holds = ({ x0, y0, x1, y1 }, { x, y }, margin = 0) =>
  x >= x0 - margin && x <= x1 + margin && y >= y0 - margin && y <= y1 + margin;

/**
 * Shifted as far as the image allows, at the same size.
 * @type {(rect: Rect, across: number, down: number, size: Size) => Rect}
 */
export function shifted({ x0, y0, x1, y1 }, across, down, { width, height }) {
  const [dx, dy] = [clamp(across, -x0, width - x1), clamp(down, -y0, height - y1)];
  return { x0: x0 + dx, y0: y0 + dy, x1: x1 + dx, y1: y1 + dy };
}

/**
 * A rectangle with enough of its surroundings to judge it by.
 * @type {(rect: Rect, size: Size) => Rect}
 */
export function withContext({ x0, y0, x1, y1 }, size) {
  const side = Math.max(x1 - x0, y1 - y0);
  const margin = Math.max(0.22 * side, (SMALLEST_CONTEXT - side) / 2);
  const padded = { x0: x0 - margin, y0: y0 - margin, x1: x1 + margin, y1: y1 + margin };
  return around(corners(padded).map((corner) => within(corner, size)));
}

/**
 * Returns the smallest of the boxes at a point, since a larger one has other places to be hit.
 * @type {<R extends Rect>(boxes: R[], at: Point, reach: number) => R | null}
 */
export const smallestAt = (boxes, at, reach) =>
  boxes.filter((box) => holds(box, at, reach)).sort((first, second) => area(first) - area(second))[0] ?? null;
