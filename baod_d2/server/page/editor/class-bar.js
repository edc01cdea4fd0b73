// The classes under the image: as many as fit, with the chosen ones and the search always in view.

import { campaign } from "../net/campaign.js";
import { CLASS_KEYS, classOfEachKey, currentName, giveKey, noteUse } from "../net/classes.js";
import { className } from "../ui/colours.js";
import { keyCap } from "../ui/commands.js";
import { h, refill } from "../ui/dom.js";
import { hint } from "../ui/notices.js";
import { findClass } from "./class-finder.js";

/** @import { Question } from "../net/types.js" */
/** @import { Command } from "../ui/commands.js" */

// More than any screen has room for.
const MOST_CHIPS = 100;

/** @type {ClassBar | null} there is one on the screen at a time */
let newest = null;
const resizes = new ResizeObserver(() => newest?.draw());
campaign.addEventListener("classes", () => newest?.draw());

/** @type {(question: Question) => string[]} returns the classes that it asks about, and those that were added since */
export function classesOnOffer({ otherClasses = [] }) {
  const excluded = new Set(otherClasses.map(currentName));
  return campaign.state.classes.filter((name) => !excluded.has(name));
}

export class ClassBar {
  #chips = h("div", { class: "chips" });
  #findLabel = h("span");
  #find = h(
    "button",
    { class: "plain find", "aria-keyshortcuts": "/", onclick: () => this.#search() },
    this.#findLabel,
    keyCap("/"),
  );
  element = h("div", { class: "classes", role: "group", "aria-label": "Classes" }, this.#chips, this.#find);
  /** @type {string[]} the class of each number key, as it was last drawn */
  #keyed = [];
  #options;

  /**
   * @param {object} options
   * @param {() => string[]} options.names those that can be chosen
   * @param {string} options.label what a number key does
   * @param {() => string[]} options.chosen
   * @param {(name: string) => void} options.choose
   * @param {number} [options.rows] the most rows that the bar takes
   */
  constructor(options) {
    this.#options = options;
    this.#chips.style.setProperty("--rows", String(options.rows ?? 2));
    /** @type {Command[]} */
    this.commands = [
      { label: options.label, keys: CLASS_KEYS, shown: "1 … 9", run: (key) => this.#press(key) },
      { label: "Find or add a class", keys: ["/"], run: () => this.#search() },
    ];
    newest = this;
    resizes.disconnect();
    resizes.observe(this.element);
    this.draw();
  }

  draw() {
    const names = this.#options.names();
    const chosen = this.#options.chosen().map(currentName);
    const keyed = (this.#keyed = classOfEachKey());
    const ordered = [...new Set([...keyed.filter((name) => names.includes(name)), ...names])];
    const listed = ordered.filter((name, index) => index < MOST_CHIPS || chosen.includes(name));
    const chips = listed.map((name) => {
      const key = CLASS_KEYS[keyed.indexOf(name)];
      const attributes = { "aria-pressed": chosen.includes(name), "aria-keyshortcuts": key, title: name };
      return h("button", { ...attributes, onclick: () => this.#choose(name) }, key && keyCap(key), className(name));
    });
    refill(this.#chips, ...chips);
    if (this.element.isConnected) this.#hideOverflow(chips.filter((_, index) => !chosen.includes(listed[index])));
    const more = names.length - chips.filter((chip) => !chip.hidden).length;
    this.#findLabel.textContent = more ? `${more} more` : "Add class";
  }

  /** @param {HTMLElement[]} spare the chips that may go, the last one first */
  #hideOverflow(spare) {
    const area = this.#chips;
    const { bottom } = area.getBoundingClientRect();
    for (const chip of spare.filter((one) => one.getBoundingClientRect().top >= bottom)) chip.hidden = true;
    for (const chip of spare.toReversed()) {
      if (area.scrollHeight <= area.clientHeight) return;
      chip.hidden = true;
    }
  }

  /** @param {string} key */
  #press(key) {
    const name = currentName(this.#keyed[CLASS_KEYS.indexOf(key)]);
    if (this.#options.names().includes(name)) this.#choose(name);
    else hint(name ? `${key} is ${name}, which cannot be chosen here.` : `No class has the key ${key}.`);
  }

  #search() {
    findClass(this.#options.names(), (name) => {
      giveKey(name);
      this.#choose(name);
    });
  }

  /** @param {string} name */
  #choose(name) {
    noteUse(name);
    this.#options.choose(name);
    this.draw();
  }
}
