// How far the images are labelled, in the same words and figures on every view.

import { campaign } from "../net/campaign.js";
import { count } from "../ui/format.js";

/** @import { Stage } from "../net/types.js" */

/** @type {Record<Stage, string>} */
export const STAGES = {
  boxed: "boxed",
  lacking_classes: "boxed for some classes",
  partly_boxed: "partly boxed",
  tagged: "tagged",
};

/** Returns a sentence such as "12 images: 9 boxed, 3 tagged." */
export function aboutCounts() {
  const { counts } = campaign.state;
  const stages = /** @type {Stage[]} */ (Object.keys(STAGES)).filter((stage) => counts[stage]);
  const parts = stages.map((stage) => `${counts[stage].toLocaleString("en")} ${STAGES[stage]}`);
  return parts.length ? `${count(counts.labelled, "image")}: ${parts.join(", ")}.` : "No image has a label yet.";
}
