// The buttons and keys that choose how boxes are made. Dragging works with all of them.

import { campaign } from "../net/campaign.js";
import { memory } from "../net/memory.js";
import { button } from "../ui/commands.js";
import { h, refill } from "../ui/dom.js";
import { hint } from "../ui/notices.js";
import { ExtremeClicks } from "./extreme-clicks.js";
import { OneClick } from "./one-click.js";

const WAYS = [
  { key: "d", label: "Drag", advice: "Drag from one corner of an object to the opposite one." },
  { key: "e", label: "4 clicks", advice: "Click an object's top, bottom, left and right, in any order." },
  { key: "w", label: "1 click", advice: "Click an object, and zoom in first on a small one. C tries another outline." },
];

/**
 * @param {import("./box-editor.js").BoxEditor} editor
 * @param {import("../net/types.js").Image} image
 * @param {() => import("../stage/geometry.js").Rect} partInView
 */
export function waysToDraw(editor, image, partInView) {
  const ways = WAYS.filter(({ key }) => key !== "w" || campaign.state.one_click);
  const element = h("div", { class: "segments", role: "group", "aria-label": "How to make boxes" });
  const next = () => (editor.maker instanceof OneClick ? editor.maker.nextCandidate() : undefined);
  const nextCandidate = { label: "Other outline", keys: ["c"], run: next };
  const use = (/** @type {string} */ key) => {
    editor.maker?.stop();
    editor.maker = null;
    if (key === "e") editor.maker = new ExtremeClicks(editor);
    if (key === "w") editor.maker = new OneClick(editor, image, partInView);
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
