// The campaign's state as the server last gave it, and what this browser remembers of the campaign.

import { call, pause } from "./api.js";

/** @import { Budget, State } from "./types.js" */

const POLL_MILLISECONDS = 2000;

/** Sends "change" whenever the state or the connection has changed. */
class Campaign extends EventTarget {
  /** Set before any view is made. */
  state = /** @type {State} */ ({});
  /** @type {unknown} why the last poll failed */
  failure = null;
  #updates = 0;

  /** @param {State} state */
  update(state) {
    this.#updates += 1;
    const same = !this.failure && JSON.stringify(state) === JSON.stringify(this.state);
    // Another campaign now has this address. Unsent answers wait for their own.
    if (this.state.id && state.id !== this.state.id) return location.reload();
    [this.state, this.failure] = [state, null];
    if (!same) this.dispatchEvent(new Event("change"));
  }

  /** @param {Budget} budget */
  updateBudget(budget) {
    this.update({ ...this.state, budget });
  }

  async refresh() {
    const updates = this.#updates;
    try {
      const state = await call("GET", "state");
      // A reply that was overtaken would bring back an old budget or class list.
      if (updates === this.#updates) this.update(state);
    } catch (error) {
      this.failure = error;
      this.dispatchEvent(new Event("change"));
    }
  }

  async poll() {
    for (;;) {
      await pause(POLL_MILLISECONDS);
      if (!document.hidden) await this.refresh();
    }
  }
}

export const campaign = new Campaign();

/** @param {string} name */
const storageKey = (name) => `baod/1/${campaign.state.id}/${name}`;

/** Storage can be full or forbidden. The page then works on without it. */
export const memory = {
  /** @type {(name: string) => any} */
  get(name) {
    try {
      return JSON.parse(localStorage.getItem(storageKey(name)) ?? "null");
    } catch {
      return null;
    }
  },

  /** @type {(name: string, value: unknown) => boolean} whether it is stored; null removes it */
  set(name, value) {
    try {
      if (value === null) localStorage.removeItem(storageKey(name));
      else localStorage.setItem(storageKey(name), JSON.stringify(value));
      return true;
    } catch {
      return false;
    }
  },

  /** @type {(prefix: string) => string[]} */
  names(prefix) {
    try {
      const keys = Object.keys(localStorage).filter((key) => key.startsWith(storageKey(prefix)));
      return keys.map((key) => key.slice(storageKey("").length));
    } catch {
      return [];
    }
  },
};
