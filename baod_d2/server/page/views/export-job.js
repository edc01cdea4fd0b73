// One download under its button: how far it has got, and then what it holds.

import { addressOf, isRunning } from "../net/exports.js";
import { h, refill } from "../ui/dom.js";
import { messageOf, sentence, timeLeft } from "../ui/format.js";
import { complain } from "../ui/notices.js";

/** @import { ExportJobs } from "../net/exports.js" */
/** @import { Export } from "../net/types.js" */

/** @type {(job: Export, stop: () => unknown) => import("../ui/dom.js").Child[]} */
function partsOf(job, stop) {
  if (job.phase === "failed") return [h("p", { class: "problem" }, `${job.name} could not be made. ${job.message}`)];
  if (job.phase === "ready") {
    return [
      h(
        "p",
        { class: "row" },
        h("a", { class: "button", href: addressOf(job), download: job.name }, `Save ${job.name}`),
      ),
      h("p", {}, job.model ? `${job.model} was used. ` : "", job.message),
      job.model_was_older && h("p", { class: "caution-text" }, "That model was older than the labels."),
      !job.is_current && h("p", { class: "caution-text" }, "The labels have changed since you asked for this file."),
      ...job.warnings.map((warning) => h("p", { class: "warning" }, sentence(warning))),
    ];
  }
  const bar = h("progress", { "aria-label": job.name, value: job.progress });
  return [
    h("p", {}, [job.message, timeLeft(job.seconds_left)].filter(Boolean).map(sentence).join(" ")),
    h("p", { class: "row" }, bar, h("button", { onclick: stop, "aria-label": `Stop ${job.name}` }, "Stop")),
  ];
}

/**
 * Returns a download's button, and the place of its job.
 * @param {ExportJobs} jobs
 * @param {Export["kind"]} kind
 * @param {string} label
 * @param {() => {model: string, format?: string, images?: boolean}} options
 */
export function exportControls(jobs, kind, label, options) {
  const status = h("div", { class: "stack export", role: "status" });
  const own = () => jobs.listing?.exports.find((job) => job.kind === kind);
  const refuse = (/** @type {unknown} */ error) => complain(messageOf(error));
  // It stays enabled while its job runs, or it would lose the keyboard's focus.
  const onclick = () => button.ariaDisabled === "true" || jobs.start({ kind, ...options() }).catch(refuse);
  const button = h("button", { onclick }, label);
  let shown = "";
  jobs.addEventListener("change", () => {
    const job = own();
    if (JSON.stringify(job ?? null) === shown) return;
    shown = JSON.stringify(job ?? null);
    button.ariaDisabled = job && isRunning(job) ? "true" : null;
    refill(status, ...(job ? partsOf(job, () => jobs.stop(job).catch(refuse)) : []));
  });
  return { button, status };
}
