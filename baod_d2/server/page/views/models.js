// Which model it is, and how far it is behind the labels, in the same words on every view.

import { choice } from "../ui/choices.js";
import { fill, h } from "../ui/dom.js";
import { count } from "../ui/format.js";

/** @import { Model, ScoredModel } from "../net/types.js" */

/** @param {Model} model */
export function aboutAge({ is_current: isCurrent, unseen_labels: unseen, other_classes: otherClasses }) {
  if (isCurrent) return "It has learnt from all labels.";
  if (otherClasses) return "It is older than the labels: the classes have changed since.";
  if (unseen == null) return "It may be older than the labels.";
  if (!unseen) return "It is older than the last answers or settings.";
  return `It is older than the labels: ${count(unseen, "image was", "images were")} labelled or changed since.`;
}

/** The choice of the model that the downloads are made with. */
export class ModelChoice {
  /** @type {HTMLElement} */
  element = h("fieldset", { "aria-label": "The model to use", onchange: () => (this.#chosen = this.#checked()) });
  /** @type {string | undefined} what the person has picked */
  #chosen;
  #shown = "";

  /** @returns {string | undefined} */
  #checked() {
    return /** @type {HTMLInputElement | null} */ (this.element.querySelector(":checked"))?.value;
  }

  /** Unless the person has picked a model, the server does, since the list may be a moment old. */
  get value() {
    return this.#chosen && this.#chosen === this.#checked() ? this.#chosen : "current";
  }

  /** @param {ScoredModel[]} models the one to prefer first */
  show(models) {
    if (JSON.stringify(models) === this.#shown) return;
    this.#shown = JSON.stringify(models);
    const current = models.find((model) => model.is_current);
    const isUsable = models.some(({ kind, other_classes: other }) => kind === this.#chosen && !other);
    const value = isUsable ? this.#chosen : (current?.kind ?? "current");
    const detail = "Your first download has it trained on all labels, which takes some minutes.";
    const hadFocus = this.element.contains(document.activeElement);
    fill(
      this.element,
      !current && choice("model", "current", "A new model", detail, value === "current"),
      ...models.map((model) => {
        const option = choice("model", model.kind, model.name, model.quality, value === model.kind);
        const age = h("span", { class: model.is_current ? "success" : "caution-text" }, aboutAge(model));
        option.querySelector("strong")?.after(age);
        option.querySelector("input")?.toggleAttribute("disabled", model.other_classes);
        return option;
      }),
    );
    if (hadFocus) /** @type {HTMLElement | null} */ (this.element.querySelector(":checked"))?.focus();
  }
}
