// What every kind of question gives the workspace to show.

/** @import { Reply } from "../net/types.js" */
/** @import { Command } from "../ui/commands.js" */

/**
 * @typedef {object} Task
 * @property {import("../ui/dom.js").Child[]} prompt
 * @property {string | HTMLElement} [note] a quiet remark under the prompt
 * @property {import("../stage/stage.js").Scene} [scene] one image on the stage, or else:
 * @property {HTMLElement} [grid]
 * @property {HTMLElement[]} [tools] beside the prompt
 * @property {HTMLElement} [classes]
 * @property {Command[]} answers these have buttons
 * @property {Command[]} [keys] and these only keys
 * @property {() => boolean} [undo] whether there was something to undo
 * @property {() => Reply[]} [draft] the work so far, from which the task can be made again
 * @property {() => void} [close]
 *
 * @typedef {object} Host
 * @property {(replies: Reply[]) => void} answer one reply for each of the task's questions
 * @property {() => void} changed
 * @property {(reason: string) => void} waitFor shows why the person has to wait, which is free; "" ends the wait
 * @property {import("../stage/stage.js").Stage} stage
 *
 * @typedef {(questions: import("../net/types.js").Question[], earlier: Reply[], host: Host) => Task} MakeTask
 */

/** @type {(run: () => void) => Command} */
export const done = (run) => ({ label: "Done", keys: ["Enter", " "], tone: "primary", run });

/**
 * Not N: someone who is saying no to a run of boxes would declare the next image empty.
 * @type {(run: () => void, label?: string) => Command}
 */
export const nothing = (run, label = "Nothing here") => ({ label, keys: ["0"], run });
