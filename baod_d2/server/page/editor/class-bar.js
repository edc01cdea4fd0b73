// The classes under the image. Nine have number keys; one that is found by typing takes the key that was used least lately.

import { campaign, memory } from "../net/campaign.js";
import { className } from "../ui/colours.js";
import { button, keyCap } from "../ui/commands.js";
import { h, refill } from "../ui/dom.js";
import { findClass } from "./class-finder.js";

/** @import { Command } from "../ui/commands.js" */

const KEYS = [..."123456789"];

/** @type {string[]} the latest last */
let used = [];

/** @returns {string[]} the class of each number key */
function numbered() {
  const { classes } = campaign.state;
  const stored = (memory.get("class-keys") ?? []).filter((/** @type {string} */ name) => classes.includes(name));
  return [...new Set([...stored, ...classes])].slice(0, KEYS.length);
}

/** @param {string} name */
function giveKey(name) {
  const names = numbered();
  if (names.includes(name)) return;
  const stalest = names.toReversed().sort((first, second) => used.indexOf(first) - used.indexOf(second))[0];
  memory.set("class-keys", names.with(names.indexOf(stalest), name));
}

/** @type {(names: string[]) => string} the class that boxes and clicks get at first */
export const lastUsed = (names) => used.findLast((name) => names.includes(name)) ?? names[0];

export class ClassBar {
  element = h("div", { class: "classes", role: "group", "aria-label": "Classes" });
  #asked;
  #atFirst = new Set(campaign.state.classes);

  /**
   * @param {object} options
   * @param {string[]} options.names those that the question is about
   * @param {string} options.label what a number key does
   * @param {() => string[]} options.chosen
   * @param {(name: string) => void} options.choose
   * @param {number} [options.room] up to so many classes are all shown
   */
  constructor({ names, label, chosen, choose, room = KEYS.length }) {
    this.room = room;
    this.#asked = new Set(names);
    this.chosen = chosen;
    this.choose = (/** @type {string} */ name) => {
      used = [...used.filter((other) => other !== name), name];
      choose(name);
      this.draw();
    };
    const found = (/** @type {string} */ name) => {
      giveKey(name);
      this.choose(name);
    };
    const press = (/** @type {string} */ key) => {
      const name = numbered()[KEYS.indexOf(key)];
      if (this.names.includes(name)) this.choose(name);
    };
    /** @type {Command[]} */
    this.commands = [
      { label, keys: KEYS, shown: "1 … 9", run: press },
      { label: "Find or add a class", keys: ["/"], run: () => findClass(this.names, found) },
    ];
    this.draw();
  }

  /** With those that were added while the question was on the screen. */
  get names() {
    return campaign.state.classes.filter((name) => this.#asked.has(name) || !this.#atFirst.has(name));
  }

  draw() {
    const [names, keyed, chosen] = [this.names, numbered(), this.chosen()];
    const all = names.length <= this.room;
    const shown = new Set(all ? names : [...keyed.filter((name) => names.includes(name)), ...chosen]);
    this.element.classList.toggle("changing", !all);
    const chips = [...shown].map((name) => {
      const key = KEYS[keyed.indexOf(name)];
      const attributes = { "aria-pressed": chosen.includes(name), "aria-keyshortcuts": key, title: name };
      return h("button", { ...attributes, onclick: () => this.choose(name) }, key && keyCap(key), className(name));
    });
    const label = names.length > shown.size ? `${names.length - shown.size} more` : "Add class";
    refill(this.element, ...chips, button({ ...this.commands[1], label }, { class: "plain" }));
  }
}
