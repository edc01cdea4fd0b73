// Corrects one label after another, with the same tools that made them.

import { call, failedAs } from "../net/api.js";
import { campaign } from "../net/campaign.js";
import { currentName } from "../net/classes.js";
import { memory } from "../net/memory.js";
import { prefetch } from "../net/pictures.js";
import { Clock } from "../questions/clock.js";
import { makeTask, picturesOf } from "../questions/steps.js";
import { iou } from "../stage/geometry.js";
import { button } from "../ui/commands.js";
import { messageOf, sentence } from "../ui/format.js";
import { complain, hint, waiting } from "../ui/notices.js";
import { openComparison } from "./conflicts.js";
import { Workspace } from "./workspace.js";

/** @import { Label } from "../net/label-types.js" */
/** @import { Box, Question, Reply } from "../net/types.js" */
/** @import { Task } from "../questions/task.js" */
/** @import { LabelWalk } from "./label-walk.js" */

/**
 * @typedef {object} Correction one that is not saved yet
 * @property {number} version
 * @property {boolean} asBoxes
 * @property {Reply[]} replies
 * @property {Box[]} [suggested] the model's boxes that it began from
 * @property {number} [seconds] those that it has taken, if it is charged
 *
 * @typedef {Reply & {suggested?: Box[], seconds?: number}} Saving
 */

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
  const { image, boxes, points, present, version, evaluation } = label;
  const rest = { id: 0, group: "", threshold: null, evaluation, classes: campaign.state.classes };
  return { ...rest, action: asBoxes ? "box" : "tag", image, boxes, points, present, version };
}

/** @type {(label: Label, asBoxes: boolean, more?: Box[]) => Reply} */
function replyOf({ boxes, present }, asBoxes, more = []) {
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

/** @type {(label: Label) => string} */
function noteOnUnfinished({ image, suggested }) {
  const kept = suggested?.length
    ? "Save keeps the model's dashed boxes."
    : suggested && "The model finds nothing to add.";
  return [kept, "Your time here is charged.", image.name].filter(Boolean).join(" ");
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
  #clock = new Clock(() => {});
  /** Rises with each move, so that a label which arrives late replaces no other. */
  #moves = 0;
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

  /** @type {import("../ui/commands.js").Command} */
  #leave = { label: "All labels", keys: ["a"], run: () => this.gallery.leave() };

  get commands() {
    return this.#workspace.commands;
  }

  close() {
    this.#moves += 1;
    this.#workspace.close();
    this.#clock.stop();
  }

  /**
   * @param {LabelWalk} walk
   * @param {number} position
   * @param {boolean} [wantsBoxes] whether to box an image that has only tags
   */
  show(walk, position, wantsBoxes = false) {
    this.close();
    const workspace = this.#workspace;
    const label = /** @type {Label} */ (walk.labels.get(position));
    const draftName = `correction/${label.image.key}`;
    /** @type {Correction | null} */
    const draft = wantsBoxes ? null : memory.get(draftName);
    const isFirstAnswer = (walk.unfinished ? !label.boxed : !label.stage) && !label.evaluation;
    const isCharged = draft ? draft.seconds !== undefined : isFirstAnswer;
    const asBoxes = draft?.asBoxes ?? (wantsBoxes || isCharged || hasMarks(label));
    // A draft keeps the version that it began from, so that it cannot undo unseen what someone has saved since.
    const version = draft?.version ?? label.version;
    const suggestion = isCharged ? null : suggestionFor(label);
    const suggested = draft?.suggested ?? (suggestion ? [suggestion] : (label.suggested ?? []));
    const start = [replyOf(label, asBoxes, suggested)];
    const time = () => isCharged && { seconds: this.#clock.read() };

    const answer = (/** @type {Reply[]} */ [{ alike = [], ...reply }]) => {
      const saving = { ...reply, suggested: [...suggested, ...alike], ...time() };
      return workspace.refusesAsUnseen() || this.#save(walk, position, { ...label, version }, saving);
    };
    const changed = () => {
      workspace.stage.redraw();
      if (task === this.#finished || task !== workspace.task) return;
      const replies = task.draft?.();
      const isUnchanged = JSON.stringify(replies) === JSON.stringify(start);
      memory.set(draftName, isUnchanged ? null : { version, asBoxes, replies, suggested, ...time() });
    };
    const waitFor = (/** @type {string} */ reason) => {
      this.#clock.hold(Boolean(reason));
      workspace.showWait(reason);
    };
    const question = asQuestion(label, asBoxes);
    const task = makeTask([question], draft?.replies ?? start, { answer, changed, stage: workspace.stage, waitFor });
    const note = isCharged ? noteOnUnfinished(label) : noteOn(label, asBoxes);
    task.note = draft ? `Your earlier changes are not saved yet. ${label.image.name}` : note;
    task.answers = task.answers.map((one) => (one.tone === "primary" ? { ...one, label: "Save" } : one));
    if (suggestion && asBoxes === hasMarks(label)) {
      task.answers[0] = { label: "The model is wrong", keys: ["n"], run: () => answer([replyOf(label, asBoxes)]) };
    }
    if (label.doubt?.box && !(suggestion && asBoxes)) highlight(task, label.doubt.box, Boolean(suggestion));

    const drawBoxes = { label: "Draw its boxes", keys: [], run: () => this.show(walk, position, true) };
    const discard = { label: "Discard the changes", keys: [], run: () => this.#discard(walk, position, label) };
    this.gallery.shown(walk, position);
    this.#clock.start(draft?.seconds ?? 0);
    this.#clock.hold(true);
    workspace.show(task, {
      pictures: picturesOf([question]),
      tools: [...(draft ? [button(discard)] : []), ...(asBoxes ? [] : [button(drawBoxes)])],
      onReady: () => this.#clock.hold(false),
      moves: [
        this.#leave,
        { label: "Undo", keys: ["z", "mod+z"], run: () => task.undo?.() || this.undoSave() },
        { label: "Back", keys: ["b"], run: () => this.goTo(walk, position - 1) },
        { label: "Skip", keys: ["s"], run: () => this.goTo(walk, position + 1) },
      ],
    });
    walk.lookAround(position);
    if (walk.lacksSuggestions(position + 1)) walk.at(position + 1);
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
      await this.goTo(walk, position);
      hint("The save is undone.");
    } catch (error) {
      if (failedAs(error, "conflict")) this.saves.pop();
      complain(`The save of ${after.image.name} was not undone. ${messageOf(error)}`);
    }
    this.#busy = false;
  }

  /** @type {(walk: LabelWalk, position: number) => Promise<void>} shows a label, once all that it needs has come */
  async goTo(walk, position) {
    if (walk.lacksSuggestions(position)) {
      this.close();
      this.gallery.shown(walk, position);
      this.#workspace.say(waiting("The model is looking at this image", "This wait is free."), [this.#leave]);
    }
    const move = ++this.#moves;
    const label = await walk.at(position);
    if (move !== this.#moves) return;
    if (label) this.show(walk, position);
    else this.gallery.leave();
  }

  /** @type {(walk: LabelWalk, position: number, label: Label) => void} shows `label`, without the unsaved changes */
  #discard(walk, position, label) {
    this.close();
    memory.set(`correction/${label.image.key}`, null);
    walk.labels.set(position, label);
    this.goTo(walk, position);
  }

  /** @type {(walk: LabelWalk, position: number, before: Label, reply: Saving) => Promise<void>} */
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
      if (reply.seconds !== undefined) campaign.refresh();
      // Only an image's last save can be undone.
      this.saves = [...this.saves.filter((save) => save.after.image.key !== key), { walk, position, after }];
      if (task === this.#workspace.task) await this.goTo(walk, later ? position : position + 1);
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
