// A class's verdicts or tags, on a grid of pictures.

import { History } from "../editor/history.js";
import { cell } from "../ui/cell.js";
import { className } from "../ui/colours.js";
import { keyCap } from "../ui/commands.js";
import { h } from "../ui/dom.js";
import { hint } from "../ui/notices.js";
import { done, nothing } from "./task.js";
import { cropOf } from "./verdicts.js";

/** @import { Reply } from "../net/types.js" */
/** @typedef {{state: string, text: string, reply: Reply}} Choice */

export const MOST_CELLS = 9;

/** @type {Choice[]} a click steps through them */
const VERDICTS = [
  { state: "fits", text: "Fits", reply: { verdict: "yes" } },
  { state: "no", text: "Wrong", reply: { verdict: "no" } },
  { state: "loose", text: "Loose", reply: { verdict: "loose" } },
];
/** @type {Choice[]} */
const TAGS = [
  { state: "absent", text: "Not here", reply: { present: false } },
  { state: "yes", text: "Here", reply: { present: true } },
];

/** @type {import("./task.js").MakeTask} */
export function gridTask(questions, earlier, host) {
  const verifies = questions[0].action === "verify";
  const choices = verifies ? VERDICTS : TAGS;
  const positionOf = (/** @type {Reply | undefined} */ given) =>
    choices.findIndex(({ reply }) => (verifies ? reply.verdict === given?.verdict : reply.present === given?.present));
  const first = questions.map((_, index) => Math.max(positionOf(earlier[index]), 0));
  const positions = new History(first, () => {
    draw();
    host.changed();
  });
  const step = (/** @type {number} */ index) =>
    positions.set(positions.value.with(index, (positions.value[index] + 1) % choices.length));

  const keys = questions.map((_, index) => String(index + 1));
  const texts = questions.map(() => h("span"));
  const cells = questions.map((question, index) => {
    const picture = verifies ? cell(question.image, question.boxes, cropOf(question)) : cell(question.image, []);
    const caption = h("span", { class: "caption" }, keyCap(keys[index]), texts[index]);
    return h("button", { class: "cell", title: question.image.name, onclick: () => step(index) }, picture, caption);
  });
  function draw() {
    positions.value.forEach((position, index) => {
      cells[index].dataset.state = choices[position].state;
      texts[index].textContent = choices[position].text;
    });
  }
  draw();

  const draft = () => positions.value.map((position) => choices[position].reply);
  function send(/** @type {Reply[]} */ replies) {
    // What could not be seen is not answered.
    host.answer(replies.map((reply, index) => (cells[index].querySelector("canvas") ? reply : { skip: true })));
  }
  const name = className(questions[0].classes[0]);
  function sendNone() {
    const none = verifies ? VERDICTS[1] : TAGS[0];
    const marked = positions.value.some(Boolean) && draft().some((reply) => reply !== none.reply);
    if (marked) hint("Some pictures are marked. Done saves them as they are marked.");
    else send(questions.map(() => none.reply));
  }
  return {
    prompt: verifies ? ["Mark the boxes that do not fit one ", name] : ["Mark the images with any ", name],
    note: verifies ? "Once for wrong, twice for loose." : "",
    grid: h("div", { class: "grid", "--columns": Math.ceil(Math.sqrt(questions.length)) }, ...cells),
    answers: [nothing(sendNone, verifies ? "All wrong" : "In none"), done(() => send(draft()))],
    keys: [{ label: "Mark a picture", keys, shown: `1 … ${keys.length}`, run: (key) => step(keys.indexOf(key)) }],
    undo: positions.undo,
    draft,
  };
}
