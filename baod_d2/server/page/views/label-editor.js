// Corrects one label after another, with the same tools that made them.

import { call, failedAs } from "../net/api.js";
import { campaign } from "../net/campaign.js";
import { currentName } from "../net/classes.js";
import { memory } from "../net/memory.js";
import { prefetch } from "../net/pictures.js";
import { makeTask, picturesOf } from "../questions/steps.js";
import { iou } from "../stage/geometry.js";
import { button } from "../ui/commands.js";
import { messageOf, sentence } from "../ui/format.js";
import { complain, hint } from "../ui/notices.js";
import { openComparison } from "./conflicts.js";
import { Workspace } from "./workspace.js";

/** @import { Box, Label, Question, Reply } from "../net/types.js" */
/** @import { Task } from "../questions/task.js" */
/** @import { LabelWalk } from "./label-walk.js" */

/** @typedef {{version: number, asBoxes: boolean, replies: Reply[]}} Correction one that is not saved yet */

const IOU_OF_THE_SAME_BOX = 0.9;

/** @param {Label} label */
const hasMarks = ({ stage, points }) => stage !== "tagged" || points.length > 0;

/** @type {(label: Label) => Box | null} returns the box that the model sees and the label lacks, as a suggestion */
function suggestionFor({ doubt, boxes }) {
  const seen = doubt?.box && { ...doubt.box, name: currentName(doubt.box.name) };
  if (!seen || boxes.some((box) => box.name === seen.name && iou(box, seen) > IOU_OF_THE_SAME_BOX)) return null;
  return { ...seen, score: seen.score ?? 1 };
}

/** @type {(label: Label, asBoxes?: boolean) => Question} */
function asQuestion(label, asBoxes = hasMarks(label)) {
  const { image, boxes, points, present, version } = label;
  const rest = { id: 0, group: "", threshold: null, evaluation: false, classes: campaign.state.classes };
  return { ...rest, action: asBoxes ? "box" : "tag", image, boxes, points, present, version };
}

/** @type {(label: Label, asBoxes: boolean, suggestion?: Box | null) => Reply} */
function replyOf({ boxes, present }, asBoxes, suggestion) {
  const more = suggestion ? [suggestion] : [];
  return asBoxes
    ? { boxes: [...boxes, ...more] }
    : { tags: [...new Set([...present, ...more.map(({ name }) => name)])] };
}

/** @type {(label: Label, asBoxes: boolean) => string} */
function noteOn(label, asBoxes) {
  const { image, doubt, boxed, stage, lacking } = label;
  const suggestion = suggestionFor(label);
  const adds = suggestion && (asBoxes ? "Save keeps the dashed box." : `Save adds ${suggestion.name}.`);
  const completes = asBoxes && !boxed && "Saving says that every object has its box.";
  const lacks = stage === "lacking_classes" && `Not boxed yet: ${lacking.join(", ")}.`;
  return [doubt && sentence(doubt.reason), adds, lacks, completes, image.name].filter(Boolean).join(" ");
}

/** @type {(task: Task, box: Box, dashed: boolean) => void} draws a white frame beneath the task's own marks */
function highlight({ scene }, box, dashed) {
  if (!scene) return;
  const { tool } = scene;
  scene.tool = {
    ...tool,
    paint(pen, marksHidden) {
      if (!marksHidden) pen.box(box, "#fff", { dashed, width: 4 });
      tool.paint(pen, marksHidden);
    },
  };
}

export class LabelEditor {
  #workspace = new Workspace();
  element = this.#workspace.element;
  /** @type {{walk: LabelWalk, position: number, after: Label}[]} the newest last */
  saves = [];
  #busy = false;
  /** @type {Task | null} the one that is saved, and stays on the screen only until the next label has come */
  #finished = null;

  /**
   * @param {string} annotator
   * @param {{shown: (walk: LabelWalk, position: number) => void, leave: () => void}} gallery
   */
  constructor(annotator, gallery) {
    this.annotator = annotator;
    this.gallery = gallery;
  }

  get commands() {
    return this.#workspace.commands;
  }

  close() {
    this.#workspace.close();
  }

  /**
   * @param {LabelWalk} walk
   * @param {number} position
   * @param {boolean} [wantsBoxes] whether to box an image that has only tags
   */
  show(walk, position, wantsBoxes = false) {
    const workspace = this.#workspace;
    const label = /** @type {Label} */ (walk.labels.get(position));
    const draftName = `correction/${label.image.key}`;
    /** @type {Correction | null} */
    const draft = wantsBoxes ? null : memory.get(draftName);
    const asBoxes = draft?.asBoxes ?? (wantsBoxes || hasMarks(label));
    // A draft keeps the version that it began from, so that it cannot undo unseen what someone has saved since.
    const version = draft?.version ?? label.version;
    const suggestion = suggestionFor(label);
    const start = [replyOf(label, asBoxes, suggestion)];

    const answer = (/** @type {Reply[]} */ [reply]) =>
      workspace.refusesAsUnseen() || this.#save(walk, position, { ...label, version }, reply);
    const changed = () => {
      workspace.stage.redraw();
      if (task === this.#finished || task !== workspace.task) return;
      const replies = task.draft?.();
      memory.set(draftName, JSON.stringify(replies) === JSON.stringify(start) ? null : { version, asBoxes, replies });
    };
    const question = asQuestion(label, asBoxes);
    const host = { answer, changed, stage: workspace.stage, waitFor: workspace.showWait };
    const task = makeTask([question], draft?.replies ?? start, host);
    task.note = draft ? `Your earlier changes are not saved yet. ${label.image.name}` : noteOn(label, asBoxes);
    task.answers = task.answers.map((one) => (one.tone === "primary" ? { ...one, label: "Save" } : one));
    if (suggestion && asBoxes === hasMarks(label)) {
      task.answers[0] = { label: "The model is wrong", keys: ["n"], run: () => answer([replyOf(label, asBoxes)]) };
    }
    if (label.doubt?.box && !(suggestion && asBoxes)) highlight(task, label.doubt.box, Boolean(suggestion));

    const drawBoxes = { label: "Draw its boxes", keys: [], run: () => this.show(walk, position, true) };
    const discard = { label: "Discard the changes", keys: [], run: () => this.#discard(walk, position, label) };
    this.gallery.shown(walk, position);
    workspace.show(task, {
      pictures: picturesOf([question]),
      tools: [...(draft ? [button(discard)] : []), ...(asBoxes ? [] : [button(drawBoxes)])],
      moves: [
        { label: "All labels", keys: ["a"], run: this.gallery.leave },
        { label: "Undo", keys: ["z", "mod+z"], run: () => task.undo?.() || this.undoSave() },
        { label: "Back", keys: ["b"], run: () => this.#goTo(walk, position - 1) },
        { label: "Skip", keys: ["s"], run: () => this.#goTo(walk, position + 1) },
      ],
    });
    walk.lookAround(position);
    const following = [1, 2].flatMap((ahead) => walk.labels.get(position + ahead) ?? []);
    prefetch(following.flatMap((next) => picturesOf([asQuestion(next)])));
  }

  /** Takes back the last save, and shows its label. */
  async undoSave() {
    const save = this.saves.at(-1);
    if (this.#busy || !save) return hint("There is nothing to undo.");
    const { walk, position, after } = save;
    this.#busy = true;
    try {
      const body = { annotator: this.annotator, version: after.version };
      /** @type {Label} */
      const restored = await call("POST", `labels/${after.image.key}/undo`, body);
      this.saves.pop();
      walk.labels.set(position, restored);
      this.show(walk, position);
      hint("The save is undone.");
    } catch (error) {
      if (failedAs(error, "conflict")) this.saves.pop();
      complain(`The save of ${after.image.name} was not undone. ${messageOf(error)}`);
    }
    this.#busy = false;
  }

  /** @type {(walk: LabelWalk, position: number) => Promise<void>} */
  async #goTo(walk, position) {
    const { task } = this.#workspace;
    const label = await walk.at(position);
    if (task !== this.#workspace.task) return;
    if (label) this.show(walk, position);
    else this.gallery.leave();
  }

  /** @type {(walk: LabelWalk, position: number, label: Label) => void} shows `label`, without the unsaved changes */
  #discard(walk, position, label) {
    this.close();
    memory.set(`correction/${label.image.key}`, null);
    walk.labels.set(position, label);
    this.show(walk, position);
  }

  /** @type {(walk: LabelWalk, position: number, before: Label, reply: Reply) => Promise<void>} */
  async #save(walk, position, before, reply) {
    if (this.#busy) return;
    this.#busy = true;
    const { task } = this.#workspace;
    const { key, name } = before.image;
    const work = () => JSON.stringify(task?.draft?.());
    const sent = work();
    try {
      /** @type {Label} */
      const after = await call("PUT", `labels/${key}`, {
        annotator: this.annotator,
        version: before.version,
        ...reply,
      });
      // What was changed while the save was under way stays unsaved, and on the screen.
      /** @type {Correction | false} */
      const later = work() !== sent && memory.get(`correction/${key}`);
      memory.set(`correction/${key}`, later ? { ...later, version: after.version } : null);
      this.#finished = task;
      walk.labels.set(position, after);
      // Only an image's last save can be undone.
      this.saves = [...this.saves.filter((save) => save.after.image.key !== key), { walk, position, after }];
      if (task === this.#workspace.task) await this.#goTo(walk, later ? position : position + 1);
      if (!later) hint(`Saved ${name}. Undo takes it back.`);
    } catch (error) {
      /** @type {Label | false} */
      const label = failedAs(error, "conflict") && (await call("GET", `labels/${key}`).catch(() => false));
      if (label && label.version !== before.version && task === this.#workspace.task) {
        openComparison({ label, reply }, (keepsMine) =>
          keepsMine ? this.#save(walk, position, label, reply) : this.#discard(walk, position, label),
        );
      } else complain(`${name} was not saved. ${messageOf(error)}`);
    }
    this.#busy = false;
  }
}
