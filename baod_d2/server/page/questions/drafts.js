// Unfinished work. It is kept with its questions, so it outlives a reload, their lease and a change of name.

import { memory } from "../net/memory.js";

/** @import { Question, Reply } from "../net/types.js" */

/**
 * @typedef {object} Draft the step in hand
 * @property {number[]} ids
 * @property {string[]} subjects
 * @property {Reply[]} replies
 * @property {number} seconds
 * @property {Question[]} [step] once work on it has begun
 *
 * @typedef {{step: Question[], replies: Reply[]}} Revision a change to an earlier answer
 */

/** @type {() => Draft | null} */
export const storedDraft = () => memory.get("draft");

/** @type {(draft: Draft | null) => unknown} */
export const storeDraft = (draft) => memory.set("draft", draft);

/** @type {() => Revision[]} */
export const storedRevisions = () => memory.names("revision/").flatMap((name) => memory.get(name) ?? []);

/** @type {(step: Question[], replies: Reply[] | null) => unknown} null removes it */
export const storeRevision = (step, replies) => memory.set(`revision/${step[0].id}`, replies && { step, replies });

/** Returns whether there is unfinished work that the browser's storage has not taken. */
export const hasUnstoredWork = () =>
  memory.unstoredNames.some((name) => (name === "draft" ? storedDraft()?.step : /^(revision|correction)\//.test(name)));

/** Returns how many earlier answers and labels have changes that were neither saved nor discarded. */
export const countUnsavedChanges = () => memory.names("revision/").length + memory.names("correction/").length;
