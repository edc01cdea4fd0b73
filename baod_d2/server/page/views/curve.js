// The learning curve: mAP against annotation time, in the band of its interval.

import { svg } from "../ui/dom.js";
import { duration, score } from "../ui/format.js";

/** @import { CurvePoint } from "../net/types.js" */

const [HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [280, 36, 30, 10, 26];
const LARGEST_WIDTH = 960;

/** @type {(largest: number) => number[]} from zero to just past `largest`, in round steps */
function ticks(largest) {
  const power = 10 ** Math.floor(Math.log10(largest / 6));
  const step = power * ([1, 2, 5].find((factor) => largest / (factor * power) <= 6) ?? 10);
  return Array.from({ length: Math.ceil(largest / step) + 1 }, (_, index) => Number((index * step).toPrecision(6)));
}

/** @param {CurvePoint[]} points */
export function curve(points) {
  // A wide drawing that is scaled down to a phone has unreadable figures.
  const width = Math.min(innerWidth, LARGEST_WIDTH);
  const longest = Math.max(...points.map(({ hours }) => hours), 1 / 60);
  const [inAnHour, unit] = longest < 2 ? [60, "min"] : [1, "h"];
  const times = ticks(longest * inAnHour);
  const x = (/** @type {number} */ hours) => LEFT + ((width - LEFT - RIGHT) * hours * inAnHour) / Math.max(...times);
  const y = (/** @type {number} */ map) => TOP + (HEIGHT - TOP - BOTTOM) * (1 - map / 100);
  /** @type {(run: CurvePoint[], field: "map" | "low" | "high") => string} */
  const line = (run, field) => run.map((point) => `${x(point.hours)},${y(point[field])}`).join(" ");
  /** @param {CurvePoint} point */
  const describe = ({ hours, map, low, high }) =>
    `${score(map)} (${score(low)} to ${score(high)}) after ${duration(hours * 3600)}`;
  // Only rounds that were scored on the same images can be joined.
  const runs = [...new Set(points.map(({ series }) => series))].map((one) =>
    points.filter(({ series }) => series === one),
  );

  return svg(
    "svg",
    {
      class: "curve",
      viewBox: `0 0 ${width} ${HEIGHT}`,
      role: "img",
      "aria-label": `mAP: ${points.map(describe).join("; ")}`,
    },
    ...[0, 25, 50, 75, 100].flatMap((map) => [
      svg("path", { class: "rule", d: `M${LEFT} ${y(map)}H${width - RIGHT}` }),
      svg("text", { x: LEFT - 8, y: y(map) + 4, "text-anchor": "end" }, String(map)),
    ]),
    ...times.map((time) =>
      svg("text", { x: x(time / inAnHour), y: HEIGHT - 4, "text-anchor": "middle" }, `${time} ${unit}`),
    ),
    ...runs.flatMap((run) => [
      svg("polygon", { class: "band", points: `${line(run, "high")} ${line(run.toReversed(), "low")}` }),
      svg("polyline", { class: "line", points: line(run, "map") }),
    ]),
    ...points.flatMap((point) => [
      svg("path", { class: "whisker", d: `M${x(point.hours)} ${y(point.low)}V${y(point.high)}` }),
      svg("circle", { cx: x(point.hours), cy: y(point.map), r: 4.5 }, svg("title", {}, describe(point))),
    ]),
  );
}
