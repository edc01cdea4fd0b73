// verify, tag_class and pick: the questions that take one key.

import { ClassBar } from "../editor/class-bar.js";
import { campaign } from "../net/campaign.js";
import { currentName } from "../net/classes.js";
import { inWholePixels } from "../net/pictures.js";
import { around, corners, withContext } from "../stage/geometry.js";
import { cell } from "../ui/cell.js";
import { className, colourOf } from "../ui/colours.js";
import { keyCap } from "../ui/commands.js";
import { h } from "../ui/dom.js";
import { nothing } from "./task.js";

/** @import { Question, Reply } from "../net/types.js" */
/** @import { MakeTask } from "./task.js" */

/** @param {Question} question */
export const cropOf = ({ boxes, image }) => inWholePixels(withContext(around(boxes.flatMap(corners)), image));

/** @param {string | false | null | undefined} answer */
const reminder = (answer) => (answer ? `You said: ${answer}.` : "");

/** @type {MakeTask} */
export function verifyTask([question], [earlier], host) {
  const [box] = question.boxes;
  const say = (/** @type {Reply} */ reply) => () => host.answer([reply]);
  const bar = new ClassBar({
    names: () => campaign.state.classes.filter((name) => name !== currentName(box.name)),
    label: "The box fits, and is of this other class",
    chosen: () => [],
    choose: (name) => host.answer([{ verdict: "class", name }]),
  });
  return {
    prompt: ["Does this box fit one ", className(box.name), "?"],
    note: reminder(earlier?.name ?? earlier?.verdict) || "If it fits an object of another class, choose that.",
    scene: {
      image: question.image,
      focus: cropOf(question),
      tool: {
        paint(pen, marksHidden) {
          if (marksHidden) return;
          pen.spotlight(box);
          pen.box(box, colourOf(box.name), { width: 2.5 });
          pen.label(box, currentName(box.name), colourOf(box.name));
        },
      },
    },
    classes: bar.element,
    answers: [
      { label: "No", keys: ["n"], tone: "no", run: say({ verdict: "no" }) },
      { label: "Loose", keys: ["l"], run: say({ verdict: "loose" }) },
      { label: "Yes", keys: ["y"], tone: "yes", run: say({ verdict: "yes" }) },
    ],
    keys: bar.commands,
  };
}

/** @type {MakeTask} */
export function classTagTask([{ image, classes }], [earlier], host) {
  return {
    prompt: ["Is there any ", className(classes[0]), " in this image?"],
    note: reminder(earlier?.present != null && (earlier.present ? "yes" : "no")),
    scene: { image, tool: { paint() {} } },
    answers: [
      { label: "No", keys: ["n", "0"], tone: "no", run: () => host.answer([{ present: false }]) },
      { label: "Yes", keys: ["y"], tone: "yes", run: () => host.answer([{ present: true }]) },
    ],
  };
}

/**
 * Side by side, since boxes of one object are hard to tell apart on one picture.
 * @type {MakeTask}
 */
export function pickTask([question], [earlier], host) {
  const { image, boxes } = question;
  const pick = (/** @type {number} */ choice) => host.answer([{ choice }]);
  const keys = boxes.map((_, index) => String(index + 1));
  const cells = boxes.map((box, index) => {
    const caption = h("span", { class: "caption" }, keyCap(keys[index]), `Box ${keys[index]}`);
    const attributes = { class: "cell", "data-state": earlier?.choice === index && "yes", onclick: () => pick(index) };
    return h("button", attributes, cell(image, [box], cropOf(question)), caption);
  });
  return {
    prompt: ["Which box fits the ", className(boxes[0].name), "?"],
    note: reminder(earlier?.choice != null && (earlier.choice < 0 ? "none" : `box ${earlier.choice + 1}`)),
    grid: h("div", { class: "grid", "--columns": Math.min(boxes.length, 2) }, ...cells),
    answers: [{ ...nothing(() => pick(-1), "None fits"), keys: ["0", "n"] }],
    keys: [{ label: "Pick a box", keys, shown: `1 … ${keys.length}`, run: (key) => pick(keys.indexOf(key)) }],
  };
}
