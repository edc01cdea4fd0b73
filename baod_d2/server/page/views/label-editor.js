// Corrects one label after another, with the same tools that made them.

import { call, failedAs } from "../net/api.js";
import { campaign, memory } from "../net/campaign.js";
import { prefetch } from "../net/pictures.js";
import { makeTask, picturesOf } from "../questions/steps.js";
import { button } from "../ui/commands.js";
import { messageOf, sentence } from "../ui/format.js";
import { complain, hint } from "../ui/notices.js";
import { Workspace } from "./workspace.js";

/** @import { Label, Question, Reply } from "../net/types.js" */

/** @type {(label: Label, asBoxes?: boolean) => Question} */
function asQuestion({ image, boxes, points, present, boxed }, asBoxes = boxed || boxes.length + points.length > 0) {
  const rest = { id: 0, group: "", threshold: 0, evaluation: false };
  return { ...rest, action: asBoxes ? "box" : "tag", image, classes: campaign.state.classes, boxes, points, present };
}

/** @param {Label} label */
function noteOn({ image, doubt, boxed, boxes, points }) {
  const partial = !boxed && boxes.length + points.length > 0 && "Saving says that every object has its box.";
  return [image.name, doubt && sentence(doubt.reason), partial].filter(Boolean).join(" · ");
}

export class LabelEditor {
  #workspace = new Workspace();
  element = this.#workspace.element;

  /** @param {string} annotator */
  constructor(annotator) {
    this.annotator = annotator;
  }

  get commands() {
    return this.#workspace.commands;
  }

  close() {
    this.#workspace.close();
  }

  /**
   * @param {Label[]} labels
   * @param {number} index
   * @param {() => void} leave
   * @param {boolean} [asBoxes]
   */
  show(labels, index, leave, asBoxes) {
    const [workspace, label] = [this.#workspace, labels[index]];
    if (!label) {
      this.close();
      return leave();
    }
    const goTo = (/** @type {number} */ other) => this.show(labels, other, leave);
    const path = `labels/${label.image.key}`;
    const draftName = `correction/${this.annotator}/${label.image.key}`;
    const stored = memory.get(draftName);
    // Changes to an older version would undo what someone has saved since.
    const draft = stored?.version === label.version && !asBoxes ? stored : null;
    let saving = false;
    const answer = async (/** @type {Reply[]} */ [reply]) => {
      if (saving) return;
      saving = true;
      try {
        labels[index] = await call("PUT", path, { annotator: this.annotator, version: label.version, ...reply });
        memory.set(draftName, null);
        if (workspace.task === task) goTo(index + 1);
        hint(`Saved ${label.image.name}`);
      } catch (error) {
        complain(`${label.image.name} was not saved. ${messageOf(error)}`);
        if (failedAs(error, "conflict")) {
          labels[index] = await call("GET", path).catch(() => label);
          if (workspace.task === task) goTo(index);
        }
      }
      saving = false;
    };

    const { stage } = workspace;
    const question = asQuestion(label, draft ? draft.asBoxes : asBoxes);
    const unchanged = JSON.stringify([question.action === "tag" ? { tags: label.present } : { boxes: label.boxes }]);
    const changed = () => {
      stage.redraw();
      if (saving || workspace.task !== task) return;
      const replies = task.draft?.();
      const kept = { version: label.version, asBoxes: question.action === "box", replies };
      memory.set(draftName, JSON.stringify(replies) === unchanged ? null : kept);
    };
    const host = { answer, changed, cancelDrag: () => stage.gestures.cancel() };
    const task = makeTask([question], draft?.replies ?? [{ tags: label.present }], host);
    task.note = draft ? `${label.image.name} · Your earlier changes are not saved yet.` : noteOn(label);
    const discard = () => {
      this.close();
      memory.set(draftName, null);
      goTo(index);
    };
    task.answers = task.answers.map((one) => (one.tone === "primary" ? { ...one, label: "Save" } : one));
    const doubted = label.doubt?.box;
    if (task.scene && doubted) {
      const { tool } = task.scene;
      const paint = (/** @type {import("../stage/pen.js").Pen} */ pen) => {
        pen.box(doubted, "#fff", { dashed: true, width: 4 });
        tool.paint(pen);
      };
      task.scene.tool = { ...tool, paint };
    }
    const drawBoxes = { label: "Draw its boxes", keys: [], run: () => this.show(labels, index, leave, true) };
    workspace.show(task, {
      pictures: picturesOf([question]),
      tools: [
        ...(draft ? [button({ label: "Discard the changes", keys: [], run: discard })] : []),
        ...(question.action === "tag" ? [button(drawBoxes)] : []),
      ],
      moves: [
        { label: "All labels", keys: ["a"], run: () => goTo(-1) },
        { label: "Undo", keys: ["z", "mod+z"], run: () => task.undo?.() },
        { label: "Back", keys: ["b"], run: () => goTo(index - 1) },
        { label: "Skip", keys: ["s"], run: () => goTo(index + 1) },
      ],
    });
    prefetch(labels.slice(index + 1, index + 3).flatMap((next) => picturesOf([asQuestion(next)])));
  }
}
