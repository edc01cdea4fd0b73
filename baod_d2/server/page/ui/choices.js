// Radio buttons that explain themselves.

import { h } from "./dom.js";

/** @type {(group: string, value: string, title: string, detail: string, checked?: boolean) => HTMLElement} */
export const choice = (group, value, title, detail, checked = false) =>
  h(
    "label",
    { class: "choice" },
    h("input", { type: "radio", name: group, value, checked }),
    h("span", {}, h("strong", {}, title), h("span", { class: "quiet" }, detail)),
  );
