// How boxes look: a person's are solid, and a model's are dashed.

import { colourOf } from "../ui/colours.js";
import { percent } from "../ui/format.js";

/** @import { Box } from "../net/types.js" */

const MOST_LABELS = 14;

/**
 * @param {import("../stage/pen.js").Pen} pen
 * @param {Box[]} boxes
 * @param {(Box | null)[]} active these alone are named in a crowd, where labels would hide objects
 */
export function paintBoxes(pen, boxes, active = []) {
  for (const box of boxes)
    pen.box(box, colourOf(box.name), { dashed: box.score != null, filled: active.includes(box) });
  for (const box of boxes) {
    if (boxes.length > MOST_LABELS && !active.includes(box)) continue;
    pen.label(box, box.score == null ? box.name : `${box.name}  ${percent(box.score)}`, colourOf(box.name));
  }
}
