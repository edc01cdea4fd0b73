// One annotator's leased questions, and those that were answered before.

import { call } from "../net/api.js";
import { campaign } from "../net/campaign.js";

/** @import { Answered, Lease, Question, Reply } from "../net/types.js" */
/** @typedef {{step: Question[], replies: Reply[], madeAt: number}} Given */

const MOST_REMEMBERED = 200;

/**
 * What a question asks. It stays the same when a lease ends, and the question comes back under a new number.
 * @param {Question} question
 */
export const subjectOf = ({ id, action, group, image }) =>
  action === "verify" || action === "pick" ? String(id) : `${group} ${image.key}`;

/** Sends "change" whenever a lease has come, or has failed to. */
export class Queue extends EventTarget {
  /** @type {Question[]} */
  questions = [];
  /** @type {Given[]} the newest last */
  given = [];
  /** @type {Lease["empty"]} why the server has no more */
  empty = null;
  /** @type {unknown} */
  failure = null;
  refreshedAt = -Infinity;
  /** @type {Set<number>} a lease that was under way may still list these */
  #answered = new Set();
  #refreshing = false;
  #again = false;

  /**
   * @param {string} annotator
   * @param {import("../net/outbox.js").Outbox} outbox
   * @param {() => number[]} inUse the questions that a new model must not replace
   */
  constructor(annotator, outbox, inUse) {
    super();
    this.annotator = annotator;
    this.outbox = outbox;
    this.inUse = inUse;
    for (const { answer } of outbox.entries) this.#answered.add(answer.question);
  }

  /** Fetches the answers from before a reload, so that one can go back to them. */
  async recall() {
    /** @type {Answered[]} */
    const history = await call("GET", `history?${new URLSearchParams({ annotator: this.annotator })}`).catch(() => []);
    const known = new Set(this.given.flatMap(({ step }) => step.map(({ id }) => id)));
    const older = history.filter(({ question }) => !known.has(question.id)).reverse();
    this.given.unshift(...older.map((old) => ({ step: [old.question], replies: [old.reply], madeAt: old.made_at })));
    this.dispatchEvent(new Event("change"));
  }

  /**
   * @param {Question[]} step
   * @param {Reply[]} replies
   * @param {number} seconds for all of them together
   */
  answer(step, replies, seconds) {
    // The latest answer stands, so time must not run backwards when the computer's clock does.
    const madeAt = Math.max(Date.now() / 1000, ...this.given.map((given) => given.madeAt + 0.001));
    const earlier = this.given.findIndex((given) => given.step === step);
    if (earlier >= 0) this.given[earlier] = { step, replies, madeAt };
    else this.given = [...this.given.slice(-MOST_REMEMBERED), { step, replies, madeAt }];
    for (const { id } of step) this.#answered.add(id);
    const subjects = new Set(step.map(subjectOf));
    for (const question of this.questions) if (subjects.has(subjectOf(question))) this.#answered.add(question.id);
    this.questions = this.questions.filter(({ id }) => !this.#answered.has(id));
    const timing = { seconds: seconds / step.length, made_at: madeAt };
    this.outbox.add(
      step.map(({ id, image }, index) => ({
        annotator: this.annotator,
        image: image.name,
        answer: { ...replies[index], question: id, ...timing },
      })),
    );
  }

  async refresh() {
    this.#again = true;
    if (this.#refreshing) return;
    this.#refreshing = true;
    while (this.#again) {
      this.#again = false;
      try {
        await this.#lease();
        this.failure = null;
      } catch (error) {
        this.failure = error;
      }
      this.refreshedAt = performance.now();
      this.dispatchEvent(new Event("change"));
    }
    this.#refreshing = false;
  }

  async #lease() {
    const unsaved = this.outbox.entries.map(({ answer }) => answer.question);
    const settled = [...this.#answered].filter((id) => !unsaved.includes(id));
    const asked = this.inUse();
    /** @type {Lease} */
    const lease = await call("POST", "questions", { annotator: this.annotator, keep: [...asked, ...unsaved] });
    // If the server lists one of these still, it has refused the answer or taken it back.
    for (const id of settled) this.#answered.delete(id);
    const inUse = this.inUse();
    // One that came onto the screen meanwhile stays, even if a new model has replaced it: late answers are taken.
    const late = this.questions.filter(({ id }) => id === inUse[0] && !asked.includes(id));
    const all = new Map([...late, ...lease.questions].map((question) => [question.id, question]));
    const rank = (/** @type {Question} */ { id }) => (inUse.includes(id) ? inUse.indexOf(id) : inUse.length);
    this.questions = [...all.values()].filter(({ id }) => !this.#answered.has(id)).sort((a, b) => rank(a) - rank(b));
    this.empty = lease.empty;
    campaign.updateBudget(lease.budget);
  }
}
