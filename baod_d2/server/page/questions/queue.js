// One annotator's leased questions, and those that were answered before.

import { call } from "../net/api.js";
import { campaign } from "../net/campaign.js";
import { currentName } from "../net/classes.js";
import { memory } from "../net/memory.js";

/** @import { Answered, Lease, Question, Reply } from "../net/types.js" */
/** @typedef {{step: Question[], replies: Reply[], madeAt: number}} Given */

const MOST_REMEMBERED = 200;

/**
 * What a question asks. It stays the same when a lease ends, and the question comes back under a new number.
 * @param {Question} question
 */
export const subjectOf = ({ id, action, group, image }) =>
  action === "verify" || action === "pick" ? String(id) : `${group} ${image.key}`;

/** @type {(first: Question[], second: Question[]) => boolean} returns whether two steps have a question in common */
export const overlaps = (first, second) => first.some(({ id }) => second.some((other) => other.id === id));

/**
 * Notes which classes each question left out when this browser first saw it. Those that are added later can be chosen.
 * @type {(questions: Question[]) => Question[]}
 */
function withOtherClasses(questions) {
  /** @type {Record<number, string[]>} */
  const noted = memory.get("other-classes") ?? {};
  const marked = questions.map((question) => {
    const asked = new Set(question.classes.map(currentName));
    const then = isAboutOneClass(question) ? [] : (noted[question.id] ?? campaign.state.classes);
    return { ...question, otherClasses: then.filter((name) => !asked.has(currentName(name))) };
  });
  memory.set("other-classes", Object.fromEntries(marked.map(({ id, otherClasses }) => [id, otherClasses])));
  return marked;
}

/** @param {Question} question */
const isAboutOneClass = ({ action }) => ["verify", "pick", "tag_class"].includes(action);

/** @param {Question} question */
const shownBy = (question) =>
  isAboutOneClass(question) ? { name: question.classes[0], boxes: question.boxes } : undefined;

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
   * @param {() => number[]} renewable those of them that may come back with newer suggestions
   */
  constructor(annotator, outbox, inUse, renewable) {
    super();
    this.annotator = annotator;
    this.outbox = outbox;
    this.inUse = inUse;
    this.renewable = renewable;
  }

  /** Fetches the earlier answers as their labels stand now, with those from before a reload. */
  async recall() {
    // The server cannot know yet of an answer that is on its way, or is given meanwhile.
    const unsent = new Set(this.outbox.entries.map(({ answer }) => answer.question));
    const settled = this.given.filter(({ step }) => !step.some(({ id }) => unsent.has(id)));
    /** @type {Answered[]} */
    const history = await call("GET", `history?${new URLSearchParams({ annotator: this.annotator })}`).catch(() => []);
    for (const { question, reply, made_at: madeAt } of history) {
      const given = this.given.find(({ step }) => overlaps(step, [question]));
      const index = given?.step.findIndex(({ id }) => id === question.id) ?? 0;
      if (!given && !unsent.has(question.id)) this.given.unshift({ step: [question], replies: [reply], madeAt });
      else if (given && settled.includes(given)) {
        given.step = given.step.with(index, { ...given.step[index], version: question.version });
        given.replies = given.replies.with(index, reply);
      }
    }
    this.dispatchEvent(new Event("change"));
  }

  /** @type {(question: Question) => Question} returns it under its new number, if it was leased again since */
  #asLeasedNow(question) {
    if (this.questions.some(({ id }) => id === question.id)) return question;
    return this.questions.find((other) => subjectOf(other) === subjectOf(question)) ?? question;
  }

  /**
   * @param {Question[]} shown
   * @param {Reply[]} replies
   * @param {number} seconds for all of them together
   */
  answer(shown, replies, seconds) {
    // An answer ends every question that it settles. A skip ends only its own, and only for whoever was asked.
    const step = shown.map((question, index) => (replies[index].skip ? this.#asLeasedNow(question) : question));
    // The time tells an answer from its repeat, and sorts the outbox after a reload, so it must never run backwards.
    const madeAt = Math.max(Date.now() / 1000, ...this.given.map((given) => given.madeAt + 0.001));
    const earlier = this.given.findIndex((given) => overlaps(given.step, step));
    if (earlier >= 0) this.given[earlier] = { step, replies, madeAt };
    else this.given = [...this.given.slice(-MOST_REMEMBERED), { step, replies, madeAt }];
    for (const { id } of step) this.#answered.add(id);
    const subjects = new Set(step.map(subjectOf));
    for (const question of this.questions) if (subjects.has(subjectOf(question))) this.#answered.add(question.id);
    this.questions = this.questions.filter(({ id }) => !this.#answered.has(id));
    const timing = { seconds: seconds / step.length, made_at: madeAt };
    this.outbox.add(
      step.map((question, index) => ({
        annotator: (replies[index].skip && question.askedOf) || this.annotator,
        image: question.image.name,
        answer: { ...replies[index], question: question.id, version: question.version, ...timing },
        shown: shownBy(question),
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
    for (const id of unsaved) this.#answered.add(id);
    const asked = this.inUse();
    const request = { annotator: this.annotator, keep: [...asked, ...unsaved], renewable: this.renewable() };
    /** @type {Lease} */
    const lease = await call("POST", "questions", request);
    // If the server lists one of these still, it has refused the answer or taken it back.
    for (const id of settled) this.#answered.delete(id);
    const inUse = this.inUse();
    // One that came onto the screen meanwhile stays, even if a new model has replaced it: late answers are taken.
    const late = this.questions.filter(({ id }) => id === inUse[0] && !asked.includes(id));
    const leased = withOtherClasses(lease.questions).map((question) => ({ ...question, askedOf: this.annotator }));
    const all = new Map([...late, ...leased].map((question) => [question.id, question]));
    const rank = (/** @type {Question} */ { id }) => (inUse.includes(id) ? inUse.indexOf(id) : inUse.length);
    this.questions = [...all.values()].filter(({ id }) => !this.#answered.has(id)).sort((a, b) => rank(a) - rank(b));
    this.empty = lease.empty;
    campaign.updateBudget(lease.budget);
  }
}
