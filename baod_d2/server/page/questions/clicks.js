// click: one point on each object.

import { ClassBar, classesOnOffer } from "../editor/class-bar.js";
import { CurrentClass } from "../editor/current-class.js";
import { History } from "../editor/history.js";
import { paintBoxes } from "../editor/paint-boxes.js";
import { currentName } from "../net/classes.js";
import { distance, holds, whole } from "../stage/geometry.js";
import { colourOf } from "../ui/colours.js";
import { h } from "../ui/dom.js";
import { count } from "../ui/format.js";
import { hint } from "../ui/notices.js";
import { everyObject } from "./boxes.js";
import { done, nothing } from "./task.js";

/** @import { Point } from "../stage/geometry.js" */

const RADIUS = 7;

/** @type {import("./task.js").MakeTask} */
export function clickTask([question], [earlier], host) {
  const { image, classes, boxes } = question;
  const tally = h("span", { class: "tally" });
  const drawTally = () => (tally.textContent = count(points.value.length, "object"));
  const points = new History(earlier?.points ?? question.points.filter(({ name }) => classes.includes(name)), () => {
    drawTally();
    host.changed();
  });
  const current = new CurrentClass(question);
  const bar = new ClassBar({
    names: () => classesOnOffer(question),
    label: "Choose the class",
    chosen: () => [current.name],
    choose: (name) => (current.name = name),
  });
  /** @type {Point | null | undefined} */
  let hovered;
  /** @type {(at: Point, reach: number) => Point | undefined} */
  const pointAt = (at, reach) => points.value.find((point) => distance(point, at) <= reach);
  const send = () =>
    host.answer([{ points: points.value.map((point) => ({ ...point, name: currentName(point.name) })) }]);
  drawTally();

  return {
    get prompt() {
      return ["Click ", ...everyObject(question)];
    },
    note: `${boxes.length ? "Leave out those that have a box. " : ""}A click on a point removes it.`,
    scene: {
      image,
      tool: {
        hover(at, reach) {
          hovered = at && pointAt(at, reach);
          return hovered ? "pointer" : "crosshair";
        },
        tap(at, reach) {
          const hit = pointAt(at, reach);
          if (hit) points.set(points.value.filter((point) => point !== hit));
          else if (holds(whole(image), at)) points.set([...points.value, { name: current.name, ...at }]);
        },
        paint(pen, marksHidden) {
          if (marksHidden) return;
          paintBoxes(pen, boxes, [], false);
          for (const point of points.value) pen.dot(point, colourOf(point.name), RADIUS);
          // Only the newest point and the one under the pointer are named: more names would hide objects.
          const radius = RADIUS / pen.view.scale;
          for (const { name, x, y } of points.value.filter((one) => one === hovered || one === points.value.at(-1))) {
            const dot = { x0: x - radius, y0: y - radius, x1: x + radius, y1: y + radius };
            pen.label(dot, currentName(name), colourOf(name));
          }
        },
      },
    },
    tools: [tally],
    classes: bar.element,
    answers: [
      nothing(() => (points.value.length ? hint("The image has points. Remove them first.") : send())),
      done(() =>
        points.value.length || boxes.length
          ? send()
          : hint("There is no point yet. If there is no object, choose “Nothing here”."),
      ),
    ],
    keys: [...bar.commands, { label: "Redo", keys: ["mod+shift+z"], run: points.redo }],
    undo: points.undo,
    draft: () => [{ points: points.value }],
  };
}
