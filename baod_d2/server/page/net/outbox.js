// Answers on their way to the ledger. Each is stored in the browser first, and sent until the server gives a receipt.

import { call, failedAs, pause } from "./api.js";
import { campaign } from "./campaign.js";
import { memory } from "./memory.js";
import { messageOf } from "../ui/format.js";
import { complain } from "../ui/notices.js";

/** @import { Answer, Box, Label, Receipt, Receipts } from "./types.js" */
/** @typedef {{name: string, boxes: Box[]}} Shown the class and the boxes that a yes, a no or a choice is about */
/** @typedef {{annotator: string, image: string, answer: Answer, shown?: Shown}} Entry */
/** @typedef {{entry: Entry, label: Label}} Conflict an answer, and the newer label that stands in its place */

const MOST_IN_A_REQUEST = 30;
const RETRY_MILLISECONDS = 1000;

/**
 * One stored item for each answer, so that two tabs never overwrite each other's.
 * @param {Entry} entry
 */
const nameOf = ({ answer }) => `outbox/${answer.question}/${answer.made_at}`;

/** On a busy machine, sending would hold up the next question. A hidden page is never painted, hence the limit. */
const nextPaint = () =>
  Promise.race([new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve, 20))), pause(300)]);

/**
 * Sends "change" whenever its content or `failure` has changed, "conflicts" when those have, and "saved" when the last
 * receipt has come.
 */
export class Outbox extends EventTarget {
  /** @type {Entry[]} */
  entries = [];
  /** @type {unknown} why the last attempt failed */
  failure = null;
  /** Whether an answer has been refused since the last one was given. */
  refused = false;
  #sending = false;

  constructor() {
    super();
    campaign.addEventListener("reached", () => this.#adoptStored());
    this.#adoptStored();
  }

  /** Takes on the answers that another tab has stored, which may be closed by now. Sending one twice does no harm. */
  #adoptStored() {
    const own = new Set(this.entries.map(nameOf));
    const others = memory.names("outbox/").flatMap((name) => (own.has(name) ? [] : (memory.get(name) ?? [])));
    if (!others.length) return;
    this.entries = [...this.entries, ...others].sort((first, second) => first.answer.made_at - second.answer.made_at);
    this.dispatchEvent(new Event("change"));
    this.#send();
  }

  /** Whether closing the page now would lose answers. */
  get fragile() {
    return memory.unstoredNames.some((name) => /^(outbox|conflict)\//.test(name));
  }

  get seconds() {
    return this.entries.reduce((sum, { answer }) => sum + answer.seconds, 0);
  }

  /** @returns {Conflict[]} */
  get conflicts() {
    return memory.names("conflict/").flatMap((name) => memory.get(name) ?? []);
  }

  /**
   * Ends a conflict.
   * @param {Conflict} conflict
   * @param {Label | null} replaced the label that the person has seen, and wants their answer in place of
   */
  resolve({ entry }, replaced) {
    const again = replaced && { ...entry.answer, version: replaced.version, made_at: Date.now() / 1000 };
    if (again) this.add([{ ...entry, answer: again }]);
    this.#storeConflict(entry, null);
  }

  /** @type {(entry: Entry, label: Label | null) => void} */
  #storeConflict(entry, label) {
    const name = `conflict/${entry.answer.question}`;
    if (!label && !memory.get(name)) return;
    memory.set(name, label && { entry, label });
    this.dispatchEvent(new Event("conflicts"));
  }

  /** @param {Entry[]} entries */
  add(entries) {
    for (const entry of entries) memory.set(nameOf(entry), entry);
    this.entries.push(...entries);
    this.refused = false;
    this.dispatchEvent(new Event("change"));
    this.#send();
  }

  async #send() {
    if (this.#sending || !this.entries.length) return;
    this.#sending = true;
    await nextPaint();
    let most = MOST_IN_A_REQUEST;
    while (this.entries.length) {
      const { annotator } = this.entries[0];
      const batch = this.entries.filter((entry) => entry.annotator === annotator).slice(0, most);
      try {
        /** @type {Receipts} */
        const { receipts, budget } = await call("POST", "answers", { annotator, answers: batch.map((e) => e.answer) });
        receipts.forEach((receipt, index) => this.#settle(batch[index], receipt));
        campaign.updateBudget(budget);
      } catch (error) {
        if (!failedAs(error, "invalid", "too_large")) this.failure = error;
        // One bad answer spoils a whole request. Sent singly, the others get through.
        else if (batch.length > 1) most = 1;
        else this.#settle(batch[0], { outcome: "refused", message: messageOf(error), label: null });
      }
      this.dispatchEvent(new Event("change"));
      if (this.failure) await pause(RETRY_MILLISECONDS);
    }
    this.#sending = false;
    this.dispatchEvent(new Event("saved"));
  }

  /**
   * @param {Entry} entry
   * @param {Omit<Receipt, "question">} receipt
   */
  #settle(entry, { outcome, message, label }) {
    if (outcome !== "refused") this.#storeConflict(entry, outcome === "conflict" ? label : null);
    memory.set(nameOf(entry), null);
    this.entries = this.entries.filter((other) => other !== entry);
    this.failure = null;
    if (outcome !== "refused") return;
    this.refused = true;
    complain(`The answer on ${entry.image} was not saved. ${message ?? ""}`);
  }
}
