// The name under which this browser's answers are kept.

import { call } from "../net/api.js";
import { campaign } from "../net/campaign.js";
import { memory } from "../net/memory.js";
import { oneFieldForm, openDialog } from "../ui/dialog.js";
import { fill, h } from "../ui/dom.js";
import { notice } from "../ui/notices.js";
import { announce } from "./news.js";

const ALONE = "Me";
const LOOPBACK = /^(localhost|127\.[\d.]+|\[::1\])$/;
// Pasted text brings these along. The two joiners stay: Persian and other scripts are spelt with them.
const INVISIBLE = /(?![\u200c-\u200d])\p{C}/gu;

/** @type {(own: string, accept: (name: string) => unknown) => HTMLElement} */
function nameForm(own, accept) {
  let warnedOf = own;
  const action = own ? "Change" : "Start";
  return oneFieldForm({
    label: "Your name",
    action,
    field: { value: own, maxlength: 60, autofocus: true },
    async accept(typed) {
      const name = typed.replace(INVISIBLE, "").trim();
      if (!/[^\p{C}\s]/u.test(name)) throw new Error("Type a name.");
      await campaign.refresh();
      if (name !== warnedOf && campaign.state.annotators.includes(name)) {
        warnedOf = name;
        throw new Error(`${name} is working now. Choose another name, or press ${action} again if that is you.`);
      }
      memory.set("name", name);
      memory.set("name-was-typed", true);
      return accept(name);
    },
  });
}

/**
 * Returns this browser's name, and asks for it unless someone works alone on their own machine.
 * @param {HTMLElement} place
 * @returns {Promise<string>}
 */
export async function nameOfAnnotator(place) {
  const { shared, annotators } = campaign.state;
  const alone = !shared && LOOPBACK.test(location.hostname) && annotators.every((name) => name === ALONE);
  // Most likely it is the same person, but two could also reach one server through tunnels.
  if (alone && annotators.length && !memory.get("name"))
    announce(
      `You go on as “${ALONE}” from another browser. If that is someone else, click “${ALONE}” to give your name.`,
    );
  const known = memory.get("name") ?? (alone ? ALONE : null);
  // Several browsers may have been given that name, each while it was alone.
  const isPlaceholder = known === ALONE && !memory.get("name-was-typed");
  if (known && !(shared && isPlaceholder)) {
    memory.set("name", known);
    return known;
  }
  return new Promise((resolve) => {
    const text = "Your answers are kept under this name, and nobody else gets your questions.";
    fill(place, notice("Who is annotating?", text, nameForm("", resolve)))
      .querySelector("input")
      ?.focus();
  });
}

/** @param {string} own */
export function openNames(own) {
  const others = campaign.state.annotators.filter((name) => name !== own);
  const text = others.length ? `Also working now: ${others.join(", ")}.` : "Nobody else is working now.";
  const change = async (/** @type {string} */ name) => {
    // Unreturned questions come back by themselves when their lease ends.
    if (name !== own) await call("POST", "leave", { annotator: own }).catch(() => {});
    location.reload();
  };
  openDialog("Annotators", "small", h("p", {}, text), nameForm(own, change));
}
