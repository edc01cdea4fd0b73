// What this browser remembers of a campaign, as JSON under `baod/VERSION/CAMPAIGN/NAME`.
//
//   outbox/QUESTION/MADE_AT   an answer without a receipt
//   conflict/QUESTION         an answer that met someone else's, until the person has chosen
//   draft                     the question in hand
//   revision/QUESTION         an unfinished change to an earlier answer
//   correction/IMAGE          an unfinished change under Labels
//   correction/batch/TIME     a change to many objects that the server does not have yet
//   batches-to-undo           the last such changes
//   awaited-exports           the downloads to save once they are ready
//   the other names           the person's name and settings
//
// A change that older items cannot be read under takes a new version, and a step in `upgrade`.

import { campaign } from "./campaign.js";

const VERSION = 2;

/** @type {(name: string, id?: string, version?: number) => string} */
const storageKey = (name, id = campaign.state.id, version = VERSION) => `baod/${version}/${id}/${name}`;

function storageKeys() {
  try {
    return Object.keys(localStorage);
  } catch {
    return [];
  }
}

/** @type {(key: string) => any} */
function read(key) {
  try {
    return JSON.parse(localStorage.getItem(key) ?? "null");
  } catch {
    return null;
  }
}

/** Sends "change" whenever a tab has stored or removed something. */
class Memory extends EventTarget {
  /** @type {Map<string, unknown>} what a full or forbidden storage did not take, which lasts as long as the page */
  #unstored = new Map();

  constructor() {
    super();
    addEventListener("storage", () => this.dispatchEvent(new Event("change")));
  }

  /** The names of the items that closing the page would lose. */
  get unstoredNames() {
    return [...this.#unstored.keys()];
  }

  /** @type {(name: string) => any} */
  get(name) {
    return this.#unstored.get(name) ?? read(storageKey(name));
  }

  /** @type {(name: string, value: unknown) => boolean} returns whether a reload will keep it; null removes it */
  set(name, value) {
    this.#unstored.delete(name);
    try {
      if (value === null) localStorage.removeItem(storageKey(name));
      else localStorage.setItem(storageKey(name), JSON.stringify(value));
    } catch {
      if (value !== null) this.#unstored.set(name, value);
    }
    this.dispatchEvent(new Event("change"));
    return !this.#unstored.has(name);
  }

  /** @type {(prefix: string) => string[]} returns the names that start so */
  names(prefix) {
    const root = storageKey("");
    const stored = storageKeys().flatMap((key) => (key.startsWith(root) ? [key.slice(root.length)] : []));
    return [...new Set([...stored, ...this.#unstored.keys()])].filter((name) => name.startsWith(prefix));
  }

  /** Returns the campaign's name, where it is known, for each answer that waits here for another campaign. */
  answersOfOtherCampaigns() {
    return storageKeys().flatMap((key) => {
      const [program, , id, kind] = key.split("/");
      const waits = program === "baod" && kind === "outbox" && id !== campaign.state.id;
      return waits ? [String(read(storageKey("campaign-name", id)) ?? "")] : [];
    });
  }

  /** Takes over this campaign's items of version 1, which kept unfinished work under the annotator's name. */
  upgrade() {
    const root = storageKey("", campaign.state.id, 1);
    const annotator = read(`${root}name`);
    for (const key of storageKeys().filter((one) => one.startsWith(root))) {
      const old = key.slice(root.length);
      const name = old === `draft/${annotator}` ? "draft" : old.replace(/^correction\/.*\//, "correction/");
      if (this.set(name, read(key))) localStorage.removeItem(key);
    }
  }
}

export const memory = new Memory();
