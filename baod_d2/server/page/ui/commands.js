// A command is one thing that a person can do. Its key, its button and its line in the list of keys come from one place.

import { h } from "./dom.js";

/**
 * @typedef {object} Command
 * @property {string} label
 * @property {string[]} keys as `KeyboardEvent.key`, letters in lower case; "mod+" is Ctrl or Cmd
 * @property {(key: string) => unknown} run
 * @property {string} [shown] stands for the keys, where they are many
 * @property {boolean} [repeats] whether holding the key runs it again
 * @property {"primary" | "yes" | "no"} [tone]
 */

/** @type {Record<string, string>} */
const KEY_NAMES = { " ": "Space", Escape: "Esc", "mod+z": "Ctrl Z", "mod+shift+z": "Ctrl Shift Z" };

/** @param {string} key */
export const keyName = (key) => KEY_NAMES[key] ?? (key.length === 1 ? key.toUpperCase() : key);

/** @param {string} key */
export const keyCap = (key) => h("kbd", { "aria-hidden": true }, keyName(key));

/**
 * @param {Command} command
 * @param {import("./dom.js").Attributes} attributes
 */
export function button({ label, keys: [key], run, tone }, attributes = {}) {
  const shortcut = key?.replace("mod+", "Control+");
  const own = { type: "button", class: tone, "aria-keyshortcuts": shortcut, onclick: () => run(key) };
  return h("button", { ...own, ...attributes }, label, key && keyCap(key));
}

/** @param {KeyboardEvent} event */
function namesOf(event) {
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  // AltGr, which some layouts need for brackets, arrives as Ctrl and Alt together.
  if ((event.ctrlKey || event.metaKey) && !event.altKey) return [`mod+${event.shiftKey ? "shift+" : ""}${key}`];
  // The second name serves layouts whose digits need Shift, and those without Latin letters.
  const printed = /^(?:Digit(\d)|Key(\w))$/.exec(event.code);
  return !printed || /[a-z]/.test(key) ? [key] : [key, (printed[1] ?? printed[2]).toLowerCase()];
}

/** @param {KeyboardEvent} event */
function belongsToControl({ target, key }) {
  if (document.querySelector("dialog[open]")) return true;
  if (!(target instanceof Element)) return false;
  if (target.matches("input[type=range]")) return key.startsWith("Arrow");
  return target.matches("input, select") || (target.matches("button, a, summary") && ["Enter", " "].includes(key));
}

/** When a key or a button was last pressed. On a busy machine that is well before the page hears of it. */
export let pressedAt = 0;
for (const type of ["keydown", "click"]) {
  addEventListener(type, (event) => (pressedAt = event.timeStamp), { capture: true });
}

/** @param {() => Command[]} current the first command with a key takes it */
export function listenForKeys(current) {
  addEventListener("keydown", (event) => {
    if (event.defaultPrevented || !event.key || belongsToControl(event)) return;
    for (const name of namesOf(event)) {
      const command = current().find(({ keys }) => keys.includes(name));
      if (!command) continue;
      event.preventDefault();
      // A held key must not answer questions that nobody has seen.
      if (!event.repeat || command.repeats) command.run(name);
      return;
    }
  });
  // A clicked button takes no focus, so that Enter still finishes the question.
  addEventListener("mousedown", (event) => {
    const control = event.target instanceof Element && event.target.closest("button, a");
    if (!control || control.closest("dialog, form")) return;
    event.preventDefault();
    if (document.activeElement instanceof HTMLElement) document.activeElement.blur();
  });
}
