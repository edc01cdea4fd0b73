// Images, fetched and decoded before they are needed, so that showing one costs a single draw.

import { fetchFile } from "./api.js";

/** @import { Rect } from "../stage/geometry.js" */
/** @import { Image } from "./types.js" */
/** @typedef {{bitmap: ImageBitmap | null, loaded: Promise<ImageBitmap>}} Picture */

export const STAGE_SIZE = 2048;
export const CELL_SIZE = 640;
const MOST_PIXELS = 60e6;

/** @type {Map<string, Picture>} the least recently used first */
const pictures = new Map();

/** @type {(rect: Rect) => Rect} */
export const inWholePixels = ({ x0, y0, x1, y1 }) => ({
  x0: Math.floor(x0),
  y0: Math.floor(y0),
  x1: Math.ceil(x1),
  y1: Math.ceil(y1),
});

/** @type {(image: Image, size: number, crop?: Rect) => string} */
export const pathOf = ({ key }, size, crop) =>
  `images/${key}?size=${size}${crop ? `&crop=${crop.x0},${crop.y0},${crop.x1},${crop.y1}` : ""}`;

function forgetOldest() {
  let pixels = 0;
  for (const [path, { bitmap }] of [...pictures].reverse()) {
    pixels += bitmap ? bitmap.width * bitmap.height : 0;
    if (pixels > MOST_PIXELS) pictures.delete(path);
  }
}

/**
 * @param {string} path
 * @returns {Picture} `bitmap` is there at once if it was prefetched
 */
export function picture(path) {
  const known = pictures.get(path);
  pictures.delete(path);
  /** @type {Picture} */
  const entry = known ?? { bitmap: null, loaded: fetchFile(path, 60_000).then(createImageBitmap) };
  pictures.set(path, entry);
  if (!known) {
    const keep = (/** @type {ImageBitmap} */ bitmap) => {
      entry.bitmap = bitmap;
      forgetOldest();
    };
    entry.loaded.then(keep, () => pictures.delete(path));
  }
  return entry;
}

/** @type {string[]} */
let wanted = [];
let fetchers = 0;

/**
 * Two at a time, which leaves connections free for answers.
 * @param {string[]} paths the soonest needed first; they replace those of the last call
 */
export function prefetch(paths) {
  wanted = [...paths];
  const fetcher = async () => {
    fetchers += 1;
    // A failure is reported when its question comes up.
    for (let path; (path = wanted.shift());) await picture(path).loaded.catch(() => {});
    fetchers -= 1;
  };
  while (fetchers < 2 && wanted.length) fetcher();
}
