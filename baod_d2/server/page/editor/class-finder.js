// Finds a class by typing, and adds one that was forgotten.

import { call } from "../net/api.js";
import { campaign } from "../net/campaign.js";
import { className } from "../ui/colours.js";
import { openDialog } from "../ui/dialog.js";
import { fill, h } from "../ui/dom.js";
import { messageOf } from "../ui/format.js";

const MOST_SHOWN = 60;

/** @param {string} text */
const plain = (text) =>
  text
    .normalize("NFD")
    .replace(/\p{Diacritic}/gu, "")
    .toLowerCase();

/** @type {(names: string[], typed: string) => string[]} the name itself, those that start so, and then the rest */
function matching(names, typed) {
  const wanted = plain(typed);
  const rank = (/** @type {string} */ name) =>
    name === typed ? 0 : plain(name) === wanted ? 1 : plain(name).startsWith(wanted) ? 2 : 3;
  const found = names.filter((name) => wanted.split(" ").every((word) => plain(name).includes(word)));
  return found.sort((first, second) => rank(first) - rank(second));
}

/**
 * @param {string[]} names
 * @param {(name: string) => void} choose
 */
export function findClass(names, choose) {
  const list = h("ul", { id: "found-classes", role: "listbox", "aria-label": "Classes", tabindex: 0 });
  const note = h("p", { class: "quiet", role: "status" });
  const roles = { role: "combobox", "aria-controls": list.id, "aria-expanded": true, "aria-label": "Class" };
  const input = h("input", {
    ...roles,
    placeholder: "Type a class, or a new one",
    autocomplete: "off",
    maxlength: 500,
  });
  let position = 0;

  const take = (/** @type {string} */ name) => {
    dialog.close();
    choose(name);
  };
  const add = async (/** @type {string} */ name) => {
    try {
      campaign.update(await call("POST", "classes", { name }));
      take(name);
    } catch (error) {
      note.textContent = messageOf(error);
    }
  };
  const mark = (/** @type {number} */ index) => {
    position = index;
    [...list.children].forEach((option, other) => (option.ariaSelected = String(other === index)));
    input.setAttribute("aria-activedescendant", list.children[index]?.id ?? "");
    list.children[index]?.scrollIntoView({ block: "nearest" });
  };
  const search = () => {
    const typed = input.value.trim();
    const found = matching(names, typed);
    const isNew = typed !== "" && !campaign.state.classes.some((name) => name.toLowerCase() === typed.toLowerCase());
    const options = found.slice(0, MOST_SHOWN).map((name) => h("li", { onclick: () => take(name) }, className(name)));
    if (isNew) options.push(h("li", { class: "new", onclick: () => add(typed) }, `Add “${typed}” as a new class`));
    fill(list, ...options.map((option, index) => Object.assign(option, { id: `class-${index}`, role: "option" })));
    const none = isNew
      ? "No class has this name. To add it, press ↓ and Enter."
      : "This question is not about that class.";
    note.textContent =
      found.length > MOST_SHOWN ? `${found.length - MOST_SHOWN} more. Keep typing.` : found.length ? "" : none;
    // A typing error and Enter must not add a class.
    mark(found.length ? 0 : -1);
  };

  input.addEventListener("input", search);
  input.addEventListener("keydown", (event) => {
    if (event.isComposing) return;
    if (event.key === "Enter") /** @type {HTMLElement | undefined} */ (list.children[position])?.click();
    else if (event.key === "ArrowDown") mark(Math.min(position + 1, list.children.length - 1));
    else if (event.key === "ArrowUp") mark(position > 0 ? position - 1 : list.children.length - 1);
    else return;
    event.preventDefault();
  });
  const dialog = openDialog("Find or add a class", "finder", input, list, note);
  search();
}
