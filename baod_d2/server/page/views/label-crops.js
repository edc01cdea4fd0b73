// Close-ups of many objects. Those of one image come in one strip, so the server decodes it once.

import { whenReached } from "../net/campaign.js";
import { inWholePixels, picture } from "../net/pictures.js";
import { clamp } from "../stage/geometry.js";
import { marks } from "../ui/cell.js";
import { fill, h } from "../ui/dom.js";

/** @import { ShownObject } from "../net/label-types.js" */
/** @import { Rect } from "../stage/geometry.js" */

const SIDE = 192;
const PART_OF_BOX = 1.3;
const LEAST_PIXELS = 24;
// Few enough to leave connections free for saving.
const FETCHERS = 3;

/** @type {(object: ShownObject) => Rect} returns a square around the box, as far as the image has room for it */
function cropOf({ image, box }) {
  const side = Math.max(PART_OF_BOX * Math.max(box.x1 - box.x0, box.y1 - box.y0), LEAST_PIXELS);
  const [width, height] = [Math.min(side, image.width), Math.min(side, image.height)];
  const x0 = clamp((box.x0 + box.x1 - width) / 2, 0, image.width - width);
  const y0 = clamp((box.y0 + box.y1 - height) / 2, 0, image.height - height);
  return inWholePixels({ x0, y0, x1: Math.min(x0 + width, image.width), y1: Math.min(y0 + height, image.height) });
}

/** @type {(ofOneImage: [ShownObject, HTMLElement][]) => Promise<void>} tries again if it fails */
async function load(ofOneImage) {
  const crops = ofOneImage.map(([object]) => cropOf(object));
  const query = crops.map(({ x0, y0, x1, y1 }) => `&crop=${x0},${y0},${x1},${y1}`).join("");
  const [[{ image }, first]] = ofOneImage;
  const strip = await picture(`images/${image.key}/crops?size=${SIDE}${query}`).loaded.catch(() => null);
  if (!strip) whenReached(() => first.isConnected && load(ofOneImage));
  ofOneImage.forEach(([{ box, suggested }, element], index) => {
    if (!strip) return void fill(element, "No image");
    const { x0, y0, x1, y1 } = crops[index];
    const scale = SIDE / Math.max(x1 - x0, y1 - y0);
    const canvas = h("canvas", { width: Math.ceil(scale * (x1 - x0)), height: Math.ceil(scale * (y1 - y0)) });
    canvas.getContext("2d")?.drawImage(strip, index * SIDE, 0, SIDE, SIDE, 0, 0, canvas.width, canvas.height);
    const outline = marks(crops[index], [box]);
    outline.classList.toggle("suggested", suggested);
    fill(element, canvas, outline);
  });
}

/**
 * Returns a picture of each object. They load, the first first, for as long as they are on the page.
 * @param {ShownObject[]} objects
 */
export function cropsOf(objects) {
  /** @type {Map<string, [ShownObject, HTMLElement][]>} */
  const byImage = new Map();
  const elements = objects.map((object) => {
    const element = h("span", { class: "picture" });
    byImage.set(object.image.key, [...(byImage.get(object.image.key) ?? []), [object, element]]);
    return element;
  });
  const waiting = [...byImage.values()];
  const fetcher = async () => {
    for (let next; (next = waiting.shift()) && next[0][1].isConnected;) await load(next);
  };
  // By then, the caller has put them on the page.
  for (let started = 0; started < FETCHERS; started += 1) queueMicrotask(fetcher);
  return elements;
}
