// click: one point on each object.

import { ClassBar, lastUsed } from "../editor/class-bar.js";
import { History } from "../editor/history.js";
import { paintBoxes } from "../editor/paint-boxes.js";
import { distance, holds, whole } from "../stage/geometry.js";
import { colourOf } from "../ui/colours.js";
import { h } from "../ui/dom.js";
import { count } from "../ui/format.js";
import { hint } from "../ui/notices.js";
import { everyObject } from "./boxes.js";
import { done, nothing } from "./task.js";

/** @import { Point } from "../stage/geometry.js" */

/** @type {import("./task.js").MakeTask} */
export function clickTask([question], [earlier], host) {
  const { image, classes, boxes } = question;
  const tally = h("span", { class: "tally" });
  const drawTally = () => (tally.textContent = count(points.value.length, "object"));
  const points = new History(earlier?.points ?? question.points.filter(({ name }) => classes.includes(name)), () => {
    drawTally();
    host.changed();
  });
  let current = lastUsed(classes);
  const choose = (/** @type {string} */ name) => (current = name);
  const bar = new ClassBar({ names: classes, label: "Choose the class", chosen: () => [current], choose });
  /** @type {(at: Point, reach: number) => Point | undefined} */
  const pointAt = (at, reach) => points.value.find((point) => distance(point, at) <= reach);
  const send = () => host.answer([{ points: points.value }]);
  drawTally();

  return {
    prompt: ["Click ", ...everyObject(question)],
    note: `${boxes.length ? "Leave out those that have a box. " : ""}A click on a point removes it.`,
    scene: {
      image,
      tool: {
        hover: (at, reach) => (at && pointAt(at, reach) ? "pointer" : "crosshair"),
        tap(at, reach) {
          const hit = pointAt(at, reach);
          if (hit) points.set(points.value.filter((point) => point !== hit));
          else if (holds(whole(image), at)) points.set([...points.value, { name: current, ...at }]);
        },
        paint(pen) {
          paintBoxes(pen, boxes);
          for (const point of points.value) pen.dot(point, colourOf(point.name), 7);
        },
      },
    },
    tools: [tally],
    classes: bar.element,
    answers: [
      nothing(() => (points.value.length ? hint("The image has points. Remove them first.") : send())),
      done(() =>
        points.value.length || boxes.length ? send() : hint("There is no point yet. If nothing is here, press 0."),
      ),
    ],
    keys: [...bar.commands, { label: "Redo", keys: ["mod+shift+z"], run: points.redo }],
    undo: points.undo,
    draft: () => [{ points: points.value }],
  };
}
