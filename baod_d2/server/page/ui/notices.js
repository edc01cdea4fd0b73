// What the page has to say: in passing, or in place of a view that has nothing to show.

import { byId, fill, h } from "./dom.js";

/** @typedef {import("./dom.js").Child} Child */

const HINT_MILLISECONDS = 4500;
let timer = 0;

/** Shows a remark for a moment, in the line under the prompt, where it covers nothing. Without text, clears it. */
export function hint(text = "") {
  clearTimeout(timer);
  for (const line of document.querySelectorAll(".hint")) fill(line, text);
  if (text) timer = setTimeout(hint, HINT_MILLISECONDS);
}

/**
 * Shows a failure under the top bar, until it is dismissed.
 * @param {string} text
 * @param {"failure" | "caution"} tone
 */
export function complain(text, tone = "failure") {
  const problems = byId("problems");
  if ([...problems.querySelectorAll("span")].some((shown) => shown.textContent === text)) return;
  const element = banner(tone, text, h("button", { onclick: () => element.remove() }, "Dismiss"));
  problems.prepend(element);
}

/** @type {(tone: "failure" | "caution", text: string, ...controls: Child[]) => HTMLElement} */
export const banner = (tone, text, ...controls) =>
  h("p", { class: `banner ${tone}` }, h("span", {}, text), ...controls);

/** @type {(title: string, text: string, ...more: Child[]) => HTMLElement} */
export const notice = (title, text, ...more) =>
  h("div", { class: "notice" }, h("h2", {}, title), text && h("p", {}, text), ...more);

/** @type {(title: string, text?: string) => HTMLElement} */
export function waiting(title, text = "") {
  const element = notice(title, text);
  element.prepend(h("div", { class: "spinner" }));
  return element;
}
