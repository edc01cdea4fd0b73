// Answers on their way to the ledger. Each is stored in the browser first, and sent until the server gives a receipt.

import { call, failedAs, pause } from "./api.js";
import { campaign, memory } from "./campaign.js";
import { messageOf } from "../ui/format.js";
import { complain } from "../ui/notices.js";

/** @import { Answer, Receipts } from "./types.js" */
/** @typedef {{annotator: string, image: string, answer: Answer}} Entry */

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

/** Sends "change" whenever its content or `failure` has changed, and "saved" when the last receipt has come. */
export class Outbox extends EventTarget {
  /** @type {Entry[]} */
  entries = memory
    .names("outbox/")
    .flatMap((name) => memory.get(name) ?? [])
    .sort((first, second) => first.answer.made_at - second.answer.made_at);
  /** @type {unknown} why the last attempt failed */
  failure = null;
  /** Whether closing the page now would lose answers. */
  fragile = false;
  /** Whether an answer has been refused since the last one was given. */
  refused = false;
  #sending = false;

  constructor() {
    super();
    addEventListener("beforeunload", (event) => this.fragile && event.preventDefault());
    this.#send();
  }

  get seconds() {
    return this.entries.reduce((sum, { answer }) => sum + answer.seconds, 0);
  }

  /** @param {Entry[]} entries */
  add(entries) {
    for (const entry of entries) if (!memory.set(nameOf(entry), entry)) this.fragile = true;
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
        receipts.forEach(({ outcome, message }, index) => {
          this.#settle(batch[index], outcome === "refused" ? (message ?? "It was refused.") : null);
        });
        campaign.updateBudget(budget);
      } catch (error) {
        if (!failedAs(error, "invalid", "too_large")) this.failure = error;
        // One bad answer spoils a whole request. Sent singly, the others get through.
        else if (batch.length > 1) most = 1;
        else this.#settle(batch[0], messageOf(error));
      }
      this.dispatchEvent(new Event("change"));
      if (this.failure) await pause(RETRY_MILLISECONDS);
    }
    this.#sending = this.fragile = false;
    this.dispatchEvent(new Event("saved"));
  }

  /**
   * @param {Entry} entry
   * @param {string | null} refusal
   */
  #settle(entry, refusal) {
    memory.set(nameOf(entry), null);
    this.entries = this.entries.filter((other) => other !== entry);
    this.failure = null;
    if (!refusal) return;
    this.refused = true;
    complain(`The answer on ${entry.image} was not saved. ${refusal}`);
  }
}
