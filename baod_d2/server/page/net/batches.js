// Changes to many objects at once. Each waits in the browser's storage until the server has it, and they go in order.

import { messageOf } from "../ui/format.js";
import { complain } from "../ui/notices.js";
import { call, failedAs } from "./api.js";
import { campaign } from "./campaign.js";
import { memory } from "./memory.js";

/** @import { ShownObject } from "./label-types.js" */
/** @typedef {{annotator: string, made_at: number, images: string[]}} Undoing */
/** @typedef {{path: string, body: {made_at: number}}} Sending */

// The top bar counts all that is under "correction/" as not saved.
const WAITING = "correction/batch/";
const UNDOABLE = "batches-to-undo";
const MOST_TO_UNDO = 30;

/** @param {string} name of an item in the browser's storage */
export const isBatch = (name) => name.startsWith(WAITING);

/** @type {() => number[]} the times that name the waiting ones, the oldest first */
const waitingTimes = () =>
  memory
    .names(WAITING)
    .map((name) => Number(name.slice(WAITING.length)))
    .sort((first, second) => first - second);

export class Batches {
  /** @type {Promise<void>} */
  #sending = Promise.resolve();
  #lastTime = 0;

  /**
   * @param {string} annotator
   * @param {(madeAt: number, conflicts: number[] | null) => void} settled gets the positions of the objects that a
   *   batch left as they were, or null if it was refused
   */
  constructor(annotator, settled) {
    this.annotator = annotator;
    this.settled = settled;
    campaign.addEventListener("reached", () => this.flush());
    this.flush();
  }

  /** @returns {Undoing[]} the newest last */
  get undoable() {
    return memory.get(UNDOABLE) ?? [];
  }

  /** @type {(shown: ShownObject[], name: string | null, seconds: number) => number} returns the batch's `made_at` */
  change(shown, name, seconds) {
    const named = { annotator: this.annotator, made_at: this.#newTime() };
    const objects = shown.map(({ image, box, suggested, version }) => ({ image: image.key, box, suggested, version }));
    const images = [...new Set(objects.map(({ image }) => image))];
    memory.set(UNDOABLE, [...this.undoable, { ...named, images }].slice(-MOST_TO_UNDO));
    this.#send("objects/batches", { ...named, objects, name, seconds });
    return named.made_at;
  }

  /** Takes back the last batch, and returns its `made_at`; or null if there is none. */
  undo() {
    const last = this.undoable.at(-1);
    if (!last) return null;
    this.#forget(last.made_at);
    this.#send("objects/undo", last);
    return last.made_at;
  }

  /** Sends all that waits, as far as the server answers. */
  flush() {
    return (this.#sending = this.#sending.then(async () => {
      for (const time of waitingTimes()) if (!(await this.#deliver(WAITING + time))) return;
    }));
  }

  /** A clock that is set back must not change the order. */
  #newTime() {
    return (this.#lastTime = Math.max(
      Date.now() / 1000,
      ...[this.#lastTime, ...waitingTimes()].map((at) => at + 0.001),
    ));
  }

  /** @type {(path: string, body: object) => void} */
  #send(path, body) {
    memory.set(WAITING + this.#newTime(), { path, body });
    this.flush();
  }

  /** @param {number} madeAt */
  #forget(madeAt) {
    const others = this.undoable.filter((batch) => batch.made_at !== madeAt);
    memory.set(UNDOABLE, others);
  }

  /** @type {(name: string) => Promise<boolean>} returns whether the server has had its say */
  async #deliver(name) {
    /** @type {Sending | null} */
    const sending = memory.get(name);
    // Another tab may have sent it.
    if (!sending) return true;
    const { path, body } = sending;
    try {
      const { conflicts } = await call("POST", path, body);
      const isUndoing = path === "objects/undo";
      if (!isUndoing) this.settled(body.made_at, conflicts);
      if (conflicts.length) {
        const part = `${conflicts.length} of the ${isUndoing ? "images" : "objects"}`;
        complain(`${part} had been changed meanwhile. That stands, and the rest is saved.`, "caution");
      }
    } catch (error) {
      if (!failedAs(error, "invalid", "conflict", "not_found", "too_large")) return false;
      complain(`A change to objects was not saved. ${messageOf(error)}`);
      this.#forget(body.made_at);
      this.settled(body.made_at, null);
    }
    memory.set(name, null);
    return true;
  }
}
