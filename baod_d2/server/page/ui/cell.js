// A small picture with boxes on it, for grids and galleries. Nothing is written on it, where it would hide objects.

import { whenReached } from "../net/campaign.js";
import { CELL_SIZE, pathOf, picture } from "../net/pictures.js";
import { whole } from "../stage/geometry.js";
import { colourOf } from "./colours.js";
import { fill, h, svg } from "./dom.js";

/** @import { Box, Image, Mark } from "../net/types.js" */
/** @import { Rect } from "../stage/geometry.js" */

/**
 * @param {Rect} part of the image
 * @param {Box[]} boxes
 * @param {Mark[]} points
 */
export function marks({ x0, y0, x1, y1 }, boxes, points = []) {
  const outline = (/** @type {Box} */ box, /** @type {string} */ stroke) =>
    svg("rect", { x: box.x0, y: box.y0, width: box.x1 - box.x0, height: box.y1 - box.y0, stroke });
  return svg(
    "svg",
    { viewBox: `${x0} ${y0} ${x1 - x0} ${y1 - y0}`, "aria-hidden": true },
    svg("g", { class: "shadow" }, ...boxes.map((box) => outline(box, "#0009"))),
    ...boxes.map((box) => outline(box, colourOf(box.name))),
    ...points.map(({ name, x, y }) => svg("path", { d: `M${x} ${y}h0`, stroke: colourOf(name) })),
  );
}

/**
 * Returns the picture with its boxes: drawn at once if it was prefetched, and tried again if it fails to load.
 * @param {Image} image
 * @param {Box[]} boxes
 * @param {Rect} [crop]
 * @param {Mark[]} points
 */
export function cell(image, boxes, crop, points = []) {
  const element = h("span", { class: "picture" });
  const draw = (/** @type {ImageBitmap} */ bitmap) => {
    const canvas = h("canvas", { width: bitmap.width, height: bitmap.height });
    canvas.getContext("2d")?.drawImage(bitmap, 0, 0);
    fill(element, canvas, marks(crop ?? whole(image), boxes, points));
  };
  const fail = () => {
    fill(element, "This image cannot be loaded.");
    whenReached(() => element.isConnected && load());
  };
  function load() {
    const { bitmap, loaded } = picture(pathOf(image, CELL_SIZE, crop));
    if (bitmap) draw(bitmap);
    else loaded.then(draw, fail);
  }
  load();
  return element;
}
