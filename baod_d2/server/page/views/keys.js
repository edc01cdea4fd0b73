// The list of the keys that work now, made from the commands themselves.

import { keyName } from "../ui/commands.js";
import { openDialog } from "../ui/dialog.js";
import { h } from "../ui/dom.js";

const GESTURES = [
  ["Zoom", "Wheel, or pinch"],
  ["Pan", "Two fingers, or drag with Shift or the right button"],
  ["Move or resize a box", "Click it, then drag it or its edges"],
];

/** @param {import("../ui/commands.js").Command[]} commands */
export function openKeys(commands) {
  /** @type {Map<string, string[]>} */
  const keysOf = new Map();
  for (const { label, keys, shown } of commands) {
    keysOf.set(label, [...(keysOf.get(label) ?? []), ...(shown ? [shown] : keys.map(keyName))]);
  }
  /** @type {(label: string, ...how: import("../ui/dom.js").Child[]) => HTMLElement} */
  const row = (label, ...how) => h("div", {}, h("dt", {}, label), h("dd", {}, ...how));
  const rows = [...keysOf].map(([label, keys]) => row(label, ...keys.map((key) => h("kbd", {}, key))));
  const close = h("button", { onclick: () => dialog.close() }, "Close");
  const gestures = h("dl", { class: "gestures" }, ...GESTURES.map(([label, how]) => row(label, how)));
  const dialog = openDialog("Keys", "keys", h("dl", { tabindex: -1, autofocus: true }, ...rows), gestures, close);
}
