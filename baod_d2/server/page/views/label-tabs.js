// What the three parts of the Labels view share.

import { h } from "../ui/dom.js";
import { count } from "../ui/format.js";

export const ADDRESSES = { answered: "#labels", model: "#labels/model", objects: "#labels/objects" };
export const POLL_MILLISECONDS = 1500;

/** @type {[keyof typeof ADDRESSES, string][]} */
const TITLES = [
  ["answered", "Answered"],
  ["model", "Left to the model"],
  ["objects", "Objects"],
];

/** @param {keyof typeof ADDRESSES} current */
export const tabs = (current) =>
  h(
    "div",
    { class: "tabs" },
    ...TITLES.map(([part, title]) => h("a", { href: ADDRESSES[part], "aria-current": part === current }, title)),
  );

/** @type {(page: {waiting: number, problem: string | null}) => string} returns why some of its boxes are missing */
export const aboutModel = ({ waiting, problem }) =>
  problem ?? (waiting ? `The model has ${count(waiting, "image")} left to look at.` : "");
