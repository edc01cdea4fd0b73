// The top bar's gauges: what is being learnt, whether all answers are saved, and the budget.

import { call } from "../net/api.js";
import { campaign } from "../net/campaign.js";
import { memory } from "../net/memory.js";
import { countUnsavedChanges, hasUnstoredWork } from "../questions/drafts.js";
import { openDialog } from "../ui/dialog.js";
import { byId, h } from "../ui/dom.js";
import { count, duration, messageOf, percent, sentence, timeLeft } from "../ui/format.js";
import { complain } from "../ui/notices.js";
import { openBudget } from "./budget.js";

/** @import { Learning, State } from "../net/types.js" */
/** @import { Outbox } from "../net/outbox.js" */

const BUSY = {
  starting: "Loading the model",
  features: "Reading images",
  training: "Training",
  choosing: "Choosing questions",
  final: "Final fit",
};

/** @type {(method: string, body?: object) => Promise<void>} */
export const steerTraining = (method, body) =>
  call(method, "training", body).then(
    (state) => campaign.update(state),
    (error) => complain(messageOf(error)),
  );

/** @type {(state: State) => [string, string]} the text and the tone */
function learningGauge({ learning: { phase, error, progress, seconds_left: left }, models: [model] }) {
  if (phase === "failed" || (phase === "idle" && error)) return ["Training failed", "bad"];
  if (phase !== "idle") {
    const figure = timeLeft(left) || (progress != null && percent(progress));
    return [figure ? `${BUSY[phase]}, ${figure}` : BUSY[phase], "busy"];
  }
  if (!model) return ["No model yet", "idle"];
  if (model.kind === "round") return [model.name, "good"];
  return model.is_current ? ["Final model", "good"] : ["Final model, outdated", "caution"];
}

/** @type {(outbox: Outbox) => [string, string]} */
function savingGauge({ entries, failure, refused, conflicts }) {
  if (entries.length) return failure ? [`${count(entries.length, "answer")} not saved yet`, "bad"] : ["Saving", "busy"];
  if (campaign.failure) return ["Not connected", "bad"];
  if (refused) return ["Not saved", "bad"];
  if (conflicts.length) return [`${count(conflicts.length, "answer")} to compare`, "caution"];
  const changes = countUnsavedChanges();
  if (changes) return [`${count(changes, "change")} not saved`, "caution"];
  return hasUnstoredWork() ? ["Not saved yet", "caution"] : ["Saved", "good"];
}

/** @type {(outbox: Outbox) => string} returns what is wrong with the connection or the storage, or "" */
function aboutSaving(outbox) {
  const failure = outbox.failure ?? campaign.failure;
  const atRisk = hasUnstoredWork() || (failure && outbox.fragile);
  const waiting = failure && outbox.entries.length ? "Your answers wait in this browser." : "";
  const advice = atRisk ? "Keep this page open: the browser cannot store your work." : waiting;
  return failure ? `${messageOf(failure)} ${advice}` : advice;
}

/** @type {(learning: Learning) => string} returns what is going on, and how long it has left */
export const aboutLearning = ({ message, seconds_left: left }) =>
  [message, timeLeft(left)].filter(Boolean).map(sentence).join(" ");

/** Returns what the first detector waits for. */
export function aboutFirstModel() {
  const { learning, learns_at_once: startsEarly } = campaign.state;
  if (learning.phase === "training" || learning.phase === "final") return aboutLearning(learning);
  const sooner = startsEarly ? " (fewer if they are crowded)" : "";
  return `The first is trained once ${learning.first_boxed_images} images have boxes${sooner}, or when you take a break.`;
}

/** Says so if answers wait in this browser for a campaign that had this address before. */
function mentionOtherCampaigns() {
  const waiting = memory.answersOfOtherCampaigns();
  for (const name of new Set(waiting)) {
    const answers = count(waiting.filter((other) => other === name).length, "answer");
    const owner = name ? `the campaign “${name}”` : "another campaign";
    complain(
      `This browser holds ${answers} for ${owner}. They are saved once it is open at this address again.`,
      "caution",
    );
  }
}

function openLearning() {
  const { error } = campaign.state.learning;
  const train = () => {
    dialog.close();
    steerTraining("POST", {});
  };
  const dialog = openDialog(
    error ? "Training failed" : "Training",
    "small",
    h("p", {}, aboutLearning(campaign.state.learning)),
    error && h("pre", { tabindex: 0 }, error),
    h(
      "p",
      {},
      error ? "Your answers are safe, and annotation goes on." : "The detector trains by itself as answers come in.",
    ),
    h(
      "p",
      { class: "row" },
      h("button", { onclick: () => dialog.close() }, "Close"),
      h("button", { onclick: train }, "Train now"),
    ),
  );
}

/** @param {Outbox} outbox */
export function watchHeader(outbox) {
  /** @type {(id: string, gauge: [string, string]) => void} */
  const set = (id, [text, tone]) => {
    if (byId(id).textContent !== text) byId(id).textContent = text;
    byId(id).dataset.tone = tone;
  };
  const draw = () => {
    const { budget } = campaign.state;
    set("learning", learningGauge(campaign.state));
    set("saving", savingGauge(outbox));
    const left = Math.max(budget.left - outbox.seconds, 0);
    byId("budget").textContent = `${duration(left)} left`;
    byId("budget").style.setProperty("--share", percent(left / budget.total || 0));
    const text = aboutSaving(outbox);
    if (byId("connection").textContent !== text) byId("connection").textContent = text;
  };
  for (const source of [campaign, outbox, memory]) source.addEventListener("change", draw);
  byId("learning").addEventListener("click", openLearning);
  byId("budget").addEventListener("click", openBudget);
  draw();
  mentionOtherCampaigns();
}
