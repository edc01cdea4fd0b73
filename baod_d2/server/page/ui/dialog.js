// Modal dialogs. The browser's own element keeps the focus inside, and closes on Escape.

import { h } from "./dom.js";
import { messageOf } from "./format.js";

/**
 * @param {string} title
 * @param {string} kind its CSS class
 * @param {import("./dom.js").Child[]} children
 */
export function openDialog(title, kind, ...children) {
  const dialog = h("dialog", { class: kind, "aria-label": title }, h("div", {}, h("h2", {}, title), ...children));
  dialog.addEventListener("close", () => dialog.remove());
  dialog.addEventListener("click", (event) => event.target === dialog && dialog.close());
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/**
 * A form with one field, which shows what `accept` throws.
 * @param {{label: string, action: string, field: import("./dom.js").Attributes, accept: (text: string) => unknown}} form
 */
export function oneFieldForm({ label, action, field, accept }) {
  const input = h("input", { required: true, autocomplete: "off", ...field });
  const problem = h("p", { class: "problem", role: "alert" });
  const submit = h("button", { class: "primary" }, action);
  const onsubmit = async (/** @type {Event} */ event) => {
    event.preventDefault();
    submit.disabled = true;
    try {
      await accept(input.value.trim());
      problem.textContent = "";
    } catch (error) {
      problem.textContent = messageOf(error);
    }
    submit.disabled = false;
  };
  return h("form", { class: "one-field", onsubmit }, h("label", {}, h("span", {}, label), input), submit, problem);
}
