// What the page has to say: in passing, or in place of a view that has nothing to show.

import { byId, fill, h } from "./dom.js";

/** @typedef {import("./dom.js").Child} Child */

const HINT_MILLISECONDS = 3500;
let timer = 0;

/** A remark that goes away by itself. Without text, it clears the last one. */
export function hint(text = "") {
  clearTimeout(timer);
  fill(byId("hint"), text && h("p", { class: "toast" }, text));
  if (text) timer = setTimeout(hint, HINT_MILLISECONDS);
}

/**
 * A failure, which stays until it is dismissed.
 * @param {string} text
 */
export function complain(text) {
  const problems = byId("problems");
  if ([...problems.querySelectorAll("span")].some((shown) => shown.textContent === text)) return;
  const toast = h("p", { class: "toast failure" }, h("span", {}, text));
  toast.append(h("button", { onclick: () => toast.remove() }, "Dismiss"));
  problems.append(toast);
}

/** @type {(title: string, text: string, ...more: Child[]) => HTMLElement} */
export const notice = (title, text, ...more) =>
  h("div", { class: "notice" }, h("h2", {}, title), text && h("p", {}, text), ...more);

/** @type {(title: string, text?: string) => HTMLElement} */
export function waiting(title, text = "") {
  const element = notice(title, text);
  element.prepend(h("div", { class: "spinner" }));
  return element;
}
