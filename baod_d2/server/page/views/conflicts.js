// Two people labelled one image. The first label stands, and whoever came second sees both and chooses.

import { call } from "../net/api.js";
import { currentName } from "../net/classes.js";
import { cell } from "../ui/cell.js";
import { openDialog } from "../ui/dialog.js";
import { byId, h, refill } from "../ui/dom.js";
import { count } from "../ui/format.js";
import { banner } from "../ui/notices.js";

/** @import { Box, Label, Reply } from "../net/types.js" */
/** @import { Conflict, Outbox, Shown } from "../net/outbox.js" */

const VERDICTS = { yes: "This box fits", no: "This box is wrong", loose: "This box is loose" };

/** @param {{name: string}[]} marks */
function tally(marks) {
  const names = marks.map(({ name }) => currentName(name));
  return [...new Set(names)].map((name) => `${name}: ${names.filter((other) => other === name).length}`).join(", ");
}

/** @type {(reply: Reply, shown: Shown) => {boxes: Box[], text: string}} */
function describe({ boxes, points, tags, present, verdict, name, choice }, shown) {
  if (verdict === "class") return { boxes: shown.boxes, text: `This box is of the class ${name}` };
  if (verdict) return { boxes: shown.boxes, text: VERDICTS[verdict] };
  if (choice != null && choice < 0) return { boxes: shown.boxes, text: "None of these boxes fits" };
  if (choice != null) return { boxes: shown.boxes.slice(choice, choice + 1), text: VERDICTS.yes };
  if (present != null) return { boxes: [], text: `${present ? "Here" : "Not here"}: ${shown.name}` };
  const text = tally([...(boxes ?? []), ...(points ?? [])]) || tags?.map(currentName).join(", ") || "Nothing here";
  return { boxes: boxes ?? [], text };
}

/**
 * Shows both labels side by side. Closing the dialog chooses neither.
 * @param {{label: Label, reply: Reply, shown?: Shown}} both
 * @param {(keepsMine: boolean) => unknown} choose
 */
export function openComparison({ label, reply, shown = { name: "this class", boxes: [] } }, choose) {
  /** @type {(title: string, said: Reply, action: string, isMine: boolean) => HTMLElement} */
  const side = (title, said, action, isMine) => {
    const { boxes, text } = describe(said, shown);
    const onclick = () => {
      dialog.close();
      choose(isMine);
    };
    const picture = cell(label.image, boxes, undefined, said.points ?? []);
    return h("section", {}, h("h3", {}, title), picture, h("p", {}, text), h("button", { onclick }, action));
  };
  const theirs = { boxes: label.boxes, points: label.points, tags: label.present };
  const dialog = openDialog(
    `Two labels for ${label.image.name}`,
    "comparison",
    // The focus starts here, so that an Enter which was meant for the question chooses nothing.
    h("p", { tabindex: -1, autofocus: true }, "The label was changed while you worked on it. Which one should stand?"),
    h(
      "div",
      { class: "sides" },
      side(label.annotator ? `Saved by ${label.annotator}` : "Saved", theirs, "Keep the saved one", false),
      side("Yours", reply, "Use mine", true),
    ),
  );
}

/**
 * Announces the answers that met a newer label. It opens nothing by itself, since the person is at their next image.
 * @param {Outbox} outbox
 */
export function watchConflicts(outbox) {
  const compare = async (/** @type {Conflict} */ conflict) => {
    const { answer, shown } = conflict.entry;
    /** @type {Label} */
    const label = await call("GET", `labels/${conflict.label.image.key}`).catch(() => conflict.label);
    if (document.querySelector("dialog[open]")) return;
    openComparison({ label, reply: answer, shown }, (keepsMine) => outbox.resolve(conflict, keepsMine ? label : null));
  };
  const draw = () => {
    const [first, ...others] = outbox.conflicts;
    if (!first) return refill(byId("conflicts"));
    const images = first.entry.image + (others.length ? ` and ${count(others.length, "more image")}` : "");
    const text = `Your answer on ${images} met a newer label, which stands unless you choose yours.`;
    refill(byId("conflicts"), banner("caution", text, h("button", { onclick: () => compare(first) }, "Compare")));
  };
  outbox.addEventListener("conflicts", draw);
  addEventListener("storage", ({ key }) => key?.includes("/conflict/") && draw());
  draw();
}
