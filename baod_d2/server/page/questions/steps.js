// A step is what the screen shows at once: one question, or a grid of them.

import { CELL_SIZE, STAGE_SIZE, pathOf } from "../net/pictures.js";
import { boxTask } from "./boxes.js";
import { clickTask } from "./clicks.js";
import { MOST_CELLS, gridTask } from "./grid.js";
import { tagTask } from "./tags.js";
import { classTagTask, cropOf, pickTask, verifyTask } from "./verdicts.js";

/** @import { Question } from "../net/types.js" */
/** @import { MakeTask } from "./task.js" */

/** @type {Record<Question["action"], MakeTask>} */
const TASKS = {
  box: boxTask,
  upgrade: boxTask,
  correct: boxTask,
  tag: tagTask,
  tag_class: classTagTask,
  verify: verifyTask,
  pick: pickTask,
  click: clickTask,
};

/** @param {Question} question */
export const suitsGrid = ({ action }) => action === "verify" || action === "tag_class";

/** @type {(questions: Question[], grids: boolean) => Question[][]} */
export function inSteps(questions, grids) {
  /** @type {Question[][]} */
  const steps = [];
  for (const question of questions) {
    const last = steps.at(-1);
    if (grids && suitsGrid(question) && last?.[0].group === question.group && last.length < MOST_CELLS)
      last.push(question);
    else steps.push([question]);
  }
  return steps;
}

/** @type {MakeTask} */
export const makeTask = (step, earlier, host) =>
  (step.length > 1 ? gridTask : TASKS[step[0].action])(step, earlier, host);

/** @type {(step: Question[]) => string[]} */
export const picturesOf = (step) =>
  step.map((question) => {
    if (step.length === 1 && question.action !== "pick") return pathOf(question.image, STAGE_SIZE);
    return pathOf(question.image, CELL_SIZE, question.action === "tag_class" ? undefined : cropOf(question));
  });
