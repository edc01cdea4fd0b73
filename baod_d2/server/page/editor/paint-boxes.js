// How boxes look: a person's are solid, and a model's are dashed. A name is written only where it hides no neighbour.

import { currentName } from "../net/classes.js";
import { area, overlap } from "../stage/geometry.js";
import { colourOf } from "../ui/colours.js";
import { percent } from "../ui/format.js";

/** @import { Box } from "../net/types.js" */
/** @import { Rect } from "../stage/geometry.js" */

// Each name is compared with each box, in every frame.
const MOST_NAMED = 100;
const LARGEST_SHARE_OF_ITS_BOX = 1 / 8;

/** @param {Box} box */
const textOf = ({ name, score }) => currentName(name) + (score == null || score === 1 ? "" : `  ${percent(score)}`);

/**
 * @param {import("../stage/pen.js").Pen} pen
 * @param {Box[]} boxes
 * @param {(Box | null)[]} active selected or under the pointer: these are always named
 * @param {boolean} complete whether every object is likely to have a box, so that the space between boxes is empty
 */
export function paintBoxes(pen, boxes, active = [], complete = true) {
  for (const box of boxes)
    pen.box(box, colourOf(box.name), { dashed: box.score != null, filled: active.includes(box) });
  const inView = boxes.filter((box) => overlap(box, pen.view.part));
  /** @type {Rect[]} */
  const written = [];
  for (const box of inView.length > MOST_NAMED ? [] : inView) {
    if (active.includes(box)) continue;
    const { inside, outside } = pen.placesForLabel(box, textOf(box));
    const fitsInside = inside.x1 <= box.x1 && area(inside) <= LARGEST_SHARE_OF_ITS_BOX * area(box);
    const isFree = (/** @type {Rect} */ place) =>
      [...inView, ...written].every((other) => other === box || !overlap(other, place));
    const place = [...(complete ? [outside] : []), ...(fitsInside ? [inside] : [])].find(isFree);
    if (!place) continue;
    written.push(place);
    pen.labelAt(place, textOf(box), colourOf(box.name));
  }
  for (const box of inView) if (active.includes(box)) pen.label(box, textOf(box), colourOf(box.name));
}
