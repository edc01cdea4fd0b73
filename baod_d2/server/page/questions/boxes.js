// box, upgrade and correct: draw every box, starting from those that the image has and those that the model suggests.

import { BoxEditor } from "../editor/box-editor.js";
import { ClassBar, lastUsed } from "../editor/class-bar.js";
import { confidenceSlider } from "../editor/confidence.js";
import { ExtremeClicks } from "../editor/extreme-clicks.js";
import { OneClick } from "../editor/one-click.js";
import { campaign, memory } from "../net/campaign.js";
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
const WAYS = [
  { key: "d", label: "Drag", advice: "Drag from one corner of an object to the opposite one." },
  { key: "e", label: "4 clicks", advice: "Click an object's top, bottom, left and right, in any order." },
  { key: "w", label: "1 click", advice: "Click an object. C gives the next candidate." },
];

/** @type {{round: number | null, value: number} | null} the person's own threshold lasts until the next model */
let ownThreshold = null;

/** @type {(box: Box) => Box} */
const accepted = ({ name, x0, y0, x1, y1 }) => ({ name, x0, y0, x1, y1 });

/** @param {Question} question */
export function everyObject({ classes }) {
  if (classes.length === 1) return ["every ", className(classes[0])];
  return [classes.length < campaign.state.classes.length ? "every object of the classes below" : "every object"];
}

/** @param {Question} question */
function noteOn({ evaluation, present }) {
  if (evaluation) return "This image measures the detector, so it gets no suggestions.";
  return present.length ? `Known to be here: ${present.join(", ")}` : "";
}

/**
 * The buttons and keys that choose how boxes are made. Dragging works with all of them.
 * @param {BoxEditor} editor
 * @param {Question} question
 */
function waysToDraw(editor, { image }) {
  const ways = WAYS.filter(({ key }) => key !== "w" || campaign.state.one_click);
  const element = h("div", { class: "segments", role: "group", "aria-label": "How to make boxes" });
  const next = () => (editor.maker instanceof OneClick ? editor.maker.nextCandidate() : undefined);
  const nextCandidate = { label: "Next candidate", keys: ["c"], run: next };
  const use = (/** @type {string} */ key) => {
    editor.maker?.stop();
    editor.maker = key === "e" ? new ExtremeClicks(editor) : key === "w" ? new OneClick(editor, image) : null;
    const buttons = commands.map((command) => button(command, { "aria-pressed": command.keys[0] === key }));
    refill(element, key === "w" && button(nextCandidate), ...buttons);
  };
  const commands = ways.map(({ key, label, advice }) => {
    const run = () => {
      memory.set("way", key);
      use(key);
      hint(advice);
      editor.changed();
    };
    return { label, keys: [key], run };
  });
  use(ways.find(({ key }) => key === memory.get("way"))?.key ?? "d");
  const listed = commands.map((command) => ({ ...command, label: `Make boxes by: ${command.label.toLowerCase()}` }));
  return { element, commands: [...listed, ...(campaign.state.one_click ? [nextCandidate] : [])] };
}

/** @type {import("./task.js").MakeTask} */
export function boxTask([question], [earlier], host) {
  const { image, classes, present, points } = question;
  const { round } = campaign.state.learning;
  // Boxes of classes that the question is not about are there to be seen, and go back unchanged.
  const fixed = question.boxes.filter(({ name, score }) => score == null && !classes.includes(name));
  const start = (earlier?.boxes ?? question.boxes).filter(({ name }) => !fixed.some((box) => box.name === name));
  const likely = present.filter((name) => classes.includes(name));
  let current = lastUsed(likely.length ? likely : classes);

  const editor = new BoxEditor(image, start, () => current, changed);
  editor.threshold = ownThreshold?.round === round ? ownThreshold.value : question.threshold;
  const ways = waysToDraw(editor, question);
  const slider = confidenceSlider(editor.threshold, (value) => {
    ownThreshold = { round, value };
    editor.threshold = value;
    editor.select(editor.selected);
  });
  const bar = new ClassBar({
    names: classes,
    label: "Choose the class, also of the selected box",
    chosen: () => [editor.selected?.name ?? current],
    choose(name) {
      current = name;
      if (editor.selected) editor.change(editor.selected, { name });
    },
  });
  /** @type {Command} */
  const remove = { label: "Delete", keys: ["x", "Delete", "Backspace"], run: () => editor.remove() };
  const tally = h("span", { class: "tally" });

  function drawTally() {
    refill(tally, editor.selected ? button(remove) : count(editor.shown.length, "box", "boxes"));
  }
  function changed() {
    drawTally();
    bar.draw();
    host.changed();
  }
  const send = (/** @type {Box[]} */ boxes) => host.answer([{ boxes: [...fixed, ...boxes].map(accepted) }]);
  function finish() {
    if (editor.maker?.busy) hint("A box is not finished. Esc gives it up.");
    else if (editor.shown.length) send(editor.shown);
    else hint("There is no box yet. If there is nothing to box, press 0.");
  }
  function finishEmpty() {
    if (editor.shown.some(({ score }) => score == null)) hint("The image has boxes. Delete them first.");
    else send([]);
  }
  function escape() {
    host.cancelDrag();
    editor.maker?.stop();
    editor.select(null);
  }
  drawTally();

  const suggested = start.some(({ score }) => score != null);
  return {
    prompt: ["Box ", ...everyObject(question)],
    note: noteOn(question) || (suggested ? "Done keeps the dashed suggestions." : ""),
    scene: {
      image,
      tool: {
        hover: (at, reach) => editor.hover(at, reach),
        tap: (at, reach) => editor.tap(at, reach),
        drag: (from, reach) => editor.drag(from, reach),
        paint(pen) {
          for (const box of fixed) pen.box(box, "#fff8", { width: 1 });
          for (const point of points) pen.dot(point, colourOf(point.name));
          editor.paint(pen);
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
    close: () => editor.maker?.stop(),
  };
}
