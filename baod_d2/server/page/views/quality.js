// Precision and recall, which the server counts on images before the model has learnt from them.

import { h } from "../ui/dom.js";
import { panel, tile } from "../ui/panels.js";

/** @import { Progress } from "../net/types.js" */

/** @type {(value: number | null | undefined) => string} */
const share = (value) => (value == null ? "–" : `${Math.round(value)}%`);

/** @type {(interval: number[]) => string} */
const ends = (interval) => interval.map((end) => Math.round(end).toLocaleString("en")).join(" to ");

/** @type {(name: string, interval: number[] | null) => string} */
const about = (name, interval) => (interval ? `${name}: probably ${ends(interval)}%.` : `${name}: not known yet.`);

/** @param {Progress} progress */
export function qualityTiles(progress) {
  const { errors_left: errors, errors_left_interval: range } = progress;
  const tiles = [
    tile("Objects found", share(progress.recall), about("Recall", progress.recall_interval)),
    tile("Boxes right", share(progress.precision), about("Precision", progress.precision_interval)),
  ];
  if (progress.goal !== "labels") return tiles;
  const detail = range ? `Probably ${ends(range)}, in the model's labels of the other images.` : "Not known yet.";
  return [...tiles, tile("Errors left", errors?.toLocaleString("en") ?? "–", detail)];
}

/** @param {Progress} progress */
export const qualityPanel = ({ quality }) =>
  quality && panel("How good it is", ...quality.summary.map((text) => h("p", {}, text)));

export const QUALITY_HEADS = ["Found", "Right"];

/** @type {(progress: Progress, name: string) => string[]} */
export function qualityCells({ quality }, name) {
  const figures = quality?.classes[name];
  /** @type {(value?: number | null, interval?: number[] | null) => string} */
  const cell = (value, interval) => (interval ? `${share(value)} (${ends(interval)})` : "–");
  return [cell(figures?.recall, figures?.recall_interval), cell(figures?.precision, figures?.precision_interval)];
}
