// The campaign's classes, which anyone can add to or rename at any time. A class keeps its number key and its colour.

import { campaign } from "./campaign.js";
import { memory } from "./memory.js";

export const CLASS_KEYS = [..."123456789"];

/** @type {(name: string) => string} what a class is called now, also after it was renamed */
export function currentName(name) {
  const { classes, renamed = {} } = campaign.state;
  return Object.hasOwn(renamed, name) && !classes.includes(name) ? renamed[name] : name;
}

/** A list of classes that is read from storage once, so that another tab cannot change it under this one. */
class StoredNames {
  /** @type {string[] | undefined} */
  #names;

  /** @param {string} storageName */
  constructor(storageName) {
    this.storageName = storageName;
  }

  /** @returns {string[]} */
  get() {
    return (this.#names ??= /** @type {string[]} */ (memory.get(this.storageName) ?? [])).map(currentName);
  }

  /** @param {string[]} names */
  set(names) {
    if (JSON.stringify(names) !== JSON.stringify(this.#names)) memory.set(this.storageName, names);
    return (this.#names = names);
  }
}

const keyed = new StoredNames("class-keys");
/** The latest last. */
const used = new StoredNames("classes-used");

/**
 * Returns the class of each number key, or "" for a free key. A new class takes a free key, and moves no other.
 * @returns {string[]}
 */
export function classOfEachKey() {
  const { classes } = campaign.state;
  const before = keyed.get();
  const keyless = classes.filter((name) => !before.includes(name));
  const names = CLASS_KEYS.map((_, index) => (classes.includes(before[index]) ? before[index] : keyless.shift()));
  return keyed.set(names.map((name) => name ?? ""));
}

/**
 * Gives a class the key that was used least lately, unless it has one.
 * @param {string} name
 */
export function giveKey(name) {
  const names = classOfEachKey();
  if (names.includes(name)) return;
  const uses = used.get();
  const [stalest] = names.toReversed().sort((first, second) => uses.indexOf(first) - uses.indexOf(second));
  keyed.set(names.with(names.indexOf(stalest), name));
}

/** @param {string} name */
export const noteUse = (name) => used.set([...used.get().filter((other) => other !== name), name]);

/** @type {(names: string[]) => string} the one of these that was chosen last, or else the one with the first key */
export const lastUsed = (names) =>
  [...used.get().reverse(), ...classOfEachKey()].find((name) => names.includes(name)) ?? names[0];

/** @type {{of: string[] | null, places: Map<string, number>}} */
const order = { of: null, places: new Map() };

/** @type {(name: string) => number} a class's place among those that this page has seen, which new ones do not shift */
export function placeOf(name) {
  const { classes } = campaign.state;
  if (order.of !== classes) {
    const names = new Set([...[...order.places.keys()].map(currentName), ...classes]);
    order.places = new Map([...names].map((one, place) => [one, place]));
    order.of = classes;
  }
  return order.places.get(currentName(name)) ?? -1;
}
