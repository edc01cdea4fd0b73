// Each class keeps its colour on every view.

import { currentName, placeOf } from "../net/classes.js";
import { h } from "./dom.js";

/**
 * Steps of the golden angle keep neighbours apart, and one lightness keeps all readable.
 * @param {string} name
 */
export const colourOf = (name) => `oklch(80% 0.17 ${(95 + 137.5 * placeOf(name)) % 360})`;

/** @param {string} name */
export const className = (name) =>
  h("span", { class: "class-name", "--colour": colourOf(name) }, h("bdi", {}, currentName(name)));
