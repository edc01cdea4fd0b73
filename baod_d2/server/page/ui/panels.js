// The parts of the views that are read, and not worked in.

import { h } from "./dom.js";

/** @import { Child } from "./dom.js" */

/** @type {(title: string, ...children: Child[]) => HTMLElement} */
export const panel = (title, ...children) => h("section", { class: "panel" }, h("h2", {}, title), ...children);

/** @type {(text: string) => HTMLElement} */
export const remark = (text) => h("p", { class: "quiet" }, text);

/** @type {(title: string, figure: string, detail: string) => HTMLElement} */
export const tile = (title, figure, detail) => panel(title, h("p", { class: "big" }, figure), remark(detail));

/** @type {(heads: string[], rows: Child[][]) => HTMLElement} */
export const table = (heads, rows) =>
  h(
    "div",
    { class: "table", tabindex: 0 },
    h(
      "table",
      {},
      h("thead", {}, h("tr", {}, ...heads.map((head) => h("th", { scope: "col" }, head)))),
      h(
        "tbody",
        {},
        ...rows.map(([name, ...cells]) =>
          h("tr", {}, h("th", { scope: "row" }, name), ...cells.map((cell) => h("td", {}, cell))),
        ),
      ),
    ),
  );
