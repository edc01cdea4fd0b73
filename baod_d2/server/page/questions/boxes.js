// box, upgrade and correct: draw every box, starting from those that the image has and those that the model suggests.

import { Alike } from "../editor/alike.js";
import { BoxEditor } from "../editor/box-editor.js";
import { ClassBar, classesOnOffer } from "../editor/class-bar.js";
import { confidenceSlider } from "../editor/confidence.js";
import { CurrentClass } from "../editor/current-class.js";
import { OneClick } from "../editor/one-click.js";
import { waysToDraw } from "../editor/ways-to-draw.js";
import { campaign } from "../net/campaign.js";
import { currentName } from "../net/classes.js";
import { memory } from "../net/memory.js";
import { className, colourOf } from "../ui/colours.js";
import { button } from "../ui/commands.js";
import { h, refill } from "../ui/dom.js";
import { count } from "../ui/format.js";
import { hint } from "../ui/notices.js";
import { done, nothing } from "./task.js";

/** @import { Box, Question } from "../net/types.js" */
/** @import { Command } from "../ui/commands.js" */

/** @type {Record<string, [number, number]>} */
const NUDGES = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/** @type {(box: Box) => Box} */
const accepted = ({ name, x0, y0, x1, y1 }) => ({ name: currentName(name), x0, y0, x1, y1 });

/** @param {Question} question */
export function everyObject(question) {
  const classes = classesOnOffer(question);
  if (classes.length === 1) return ["every ", className(classes[0])];
  return [classes.length < campaign.state.classes.length ? "every object of the classes below" : "every object"];
}

/** @type {(question: Question, editor: BoxEditor) => string} */
function noteOn({ evaluation, present }, { shown, history }) {
  if (evaluation) return "This image measures the detector, so it gets no suggestions.";
  const hidden = history.value.length - shown.length;
  const notes = [];
  if (present.length) notes.push(`Known to be here: ${present.map(currentName).join(", ")}.`);
  if (shown.some(({ score }) => score != null)) notes.push("Done keeps the dashed suggestions.");
  else if (hidden) notes.push(`Lower the confidence slider to see ${count(hidden, "less sure suggestion")}.`);
  return notes.join(" ");
}

/** @type {(question: Question) => number} the person's own lasts until the next model, and on the image in hand */
function thresholdFor({ image, threshold }) {
  if (threshold === null) return 0;
  const own = memory.get("threshold");
  return own && (own.round === campaign.state.learning.round || own.image === image.key) ? own.value : threshold;
}

/** @type {import("./task.js").MakeTask} */
export function boxTask([question], [earlier], host) {
  const { image, points } = question;
  const offered = classesOnOffer(question);
  const given = earlier?.boxes ?? question.boxes;
  // Boxes of classes that the question is not about are there to be seen, and go back unchanged.
  const isFixed = (/** @type {Box} */ box) => box.score == null && !offered.includes(currentName(box.name));
  const fixed = (given.some(isFixed) ? given : question.boxes).filter(isFixed);
  const start = given.filter((box) => !isFixed(box));
  const suggested = question.threshold !== null && start.some(({ score }) => score != null);
  const current = new CurrentClass(question);

  const editor = new BoxEditor(image, start, () => current.name, changed);
  editor.threshold = thresholdFor(question);
  editor.looksComplete = start.length > 0;
  const alike = new Alike(editor, image);
  if (campaign.state.learns_at_once && !question.evaluation) editor.added = (box) => alike.suggest(box);
  const ways = waysToDraw(editor, image, () => host.stage.view.part);
  const slider = confidenceSlider(editor.threshold, (value) => {
    memory.set("threshold", { round: campaign.state.learning.round, image: image.key, value });
    editor.threshold = value;
    editor.select(editor.selected);
  });
  const bar = new ClassBar({
    names: () => classesOnOffer(question),
    label: "Choose the class, also of the selected box",
    chosen: () => [editor.selected?.name ?? current.name],
    choose(name) {
      current.name = name;
      if (editor.selected) editor.change(editor.selected, { name });
    },
  });
  /** @type {Command} */
  const remove = { label: "Delete", keys: ["x", "Delete", "Backspace"], run: () => editor.remove() };
  const tally = h("span", { class: "tally" });
  const note = h("span");
  const awaitsSegmenter = () => editor.maker instanceof OneClick && editor.maker.busy;

  function drawTally() {
    note.textContent = noteOn(question, editor);
    refill(tally, editor.selected ? button(remove) : count(editor.shown.length, "box", "boxes"));
  }
  function changed() {
    drawTally();
    bar.draw();
    host.waitFor(awaitsSegmenter() ? "Finding the outline. This wait is free." : "");
    host.changed();
  }
  /** @param {Box[]} boxes */
  function send(boxes) {
    const fromAlike = boxes.filter((box) => "isAlike" in box && box.score != null).map(accepted);
    const more = { ...(suggested && { threshold: editor.threshold }), ...(fromAlike.length && { alike: fromAlike }) };
    host.answer([{ boxes: [...fixed, ...boxes].map(accepted), ...more }]);
  }
  function finish() {
    if (editor.maker?.busy) hint("A box is not finished. Undo or Esc gives it up.");
    else if (alike.isUnnoticed) hint("More boxes have just been suggested. Check them, or undo them.");
    else if (editor.shown.length) send(editor.shown);
    else hint("There is no box yet. If there is nothing to box, choose “Nothing here”.");
  }
  function finishEmpty() {
    if (editor.maker?.busy) finish();
    else if (editor.shown.some(({ score }) => score == null)) hint("The image has boxes. Delete them first.");
    else send([]);
  }
  function escape() {
    host.stage.gestures.cancel();
    editor.maker?.stop();
    editor.select(null);
  }
  drawTally();

  return {
    get prompt() {
      return ["Box ", ...everyObject(question)];
    },
    note,
    scene: {
      image,
      tool: {
        hover(at, reach) {
          const cursor = editor.hover(at, reach);
          return awaitsSegmenter() ? "progress" : cursor;
        },
        tap: (at, reach) => editor.tap(at, reach),
        drag: (from, reach) => editor.drag(from, reach),
        paint(pen, marksHidden) {
          for (const box of marksHidden ? [] : fixed) pen.box(box, "#fff8", { width: 1 });
          for (const point of marksHidden ? [] : points) pen.dot(point, colourOf(point.name));
          editor.paint(pen, marksHidden);
        },
      },
    },
    tools: [tally, ...(suggested ? [slider.element] : []), ways.element],
    classes: bar.element,
    answers: [nothing(finishEmpty), done(finish)],
    keys: [
      ...bar.commands,
      ...ways.commands,
      ...(suggested ? slider.commands : []),
      { ...remove, label: "Delete the selected box, or the one under the pointer", shown: "X" },
      {
        label: "Select the previous or next box",
        keys: [",", "."],
        run: (key) => editor.selectNext(key === "." ? 1 : -1),
      },
      {
        label: "Move the selected box by a pixel",
        keys: Object.keys(NUDGES),
        shown: "← ↑ → ↓",
        repeats: true,
        run: (key) => editor.nudge(...NUDGES[key]),
      },
      { label: "Deselect, or give up a box", keys: ["Escape"], run: escape },
      { label: "Redo", keys: ["mod+shift+z"], run: editor.history.redo },
    ],
    undo() {
      if (!editor.maker?.undo()) return editor.history.undo();
      changed();
      return true;
    },
    draft: () => [{ boxes: editor.history.value }],
    close() {
      editor.maker?.stop();
      alike.stop();
    },
  };
}
