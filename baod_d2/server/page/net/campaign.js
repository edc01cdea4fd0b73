// The campaign's state as the server last gave it.

import { call, pause, speakFor } from "./api.js";

/** @import { Budget, State } from "./types.js" */

const POLL_MILLISECONDS = 2000;

/**
 * Sends "change" whenever the state or the connection has changed, "classes" when the classes have, and "reached"
 * after each poll that the server answered, which is the time to try again what has failed.
 */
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
    const hasNewClasses = JSON.stringify(state.classes) !== JSON.stringify(this.state.classes);
    speakFor(state.id);
    this.state = state;
    this.failure = null;
    if (hasNewClasses) this.dispatchEvent(new Event("classes"));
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
      this.dispatchEvent(new Event("reached"));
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

/** @type {(retry: () => unknown) => void} runs it once, when the server next answers a poll */
export const whenReached = (retry) => campaign.addEventListener("reached", retry, { once: true });
