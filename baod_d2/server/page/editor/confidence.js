// The slider that hides a model's less confident boxes.

import { clamp } from "../stage/geometry.js";
import { h } from "../ui/dom.js";
import { percent } from "../ui/format.js";

const STEP = 0.05;

/**
 * @param {number} threshold
 * @param {(threshold: number) => void} changed
 */
export function confidenceSlider(threshold, changed) {
  const input = h("input", { type: "range", min: 0, max: 1, step: 0.01, value: threshold });
  const shown = h("span", { class: "figure", "aria-hidden": true }, percent(threshold));
  const set = (/** @type {number} */ value) => {
    input.valueAsNumber = clamp(value, 0, 1);
    shown.textContent = percent(input.valueAsNumber);
    changed(input.valueAsNumber);
  };
  input.addEventListener("input", () => set(input.valueAsNumber));
  /** @type {import("../ui/commands.js").Command[]} */
  const commands = [
    { label: "Show more suggestions", keys: ["["], repeats: true, run: () => set(input.valueAsNumber - STEP) },
    { label: "Show fewer suggestions", keys: ["]"], repeats: true, run: () => set(input.valueAsNumber + STEP) },
  ];
  return { element: h("label", { class: "slider" }, "Confidence", input, shown), commands };
}
