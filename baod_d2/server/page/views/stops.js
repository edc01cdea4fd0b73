// What stands in place of a question, and why.

import { campaign } from "../net/campaign.js";
import { h } from "../ui/dom.js";
import { duration, messageOf } from "../ui/format.js";
import { notice, waiting } from "../ui/notices.js";
import { budgetForm } from "./budget.js";

const onwards = () =>
  h(
    "p",
    { class: "row" },
    h("a", { class: "button", href: "#progress" }, "See the progress"),
    h("a", { class: "button", href: "#download" }, "Get the results"),
  );

/**
 * @param {"elsewhere" | "budget" | "failed" | "done" | "missing" | "waiting"} reason
 * @param {import("../questions/queue.js").Queue} queue
 */
export function stopNotice(reason, queue) {
  const { total, ordered } = campaign.state.budget;
  switch (reason) {
    case "elsewhere": {
      const here = h("button", { class: "primary", onclick: () => location.reload() }, "Go on here");
      return notice("You are annotating in another tab", "The questions are shown in one tab at a time.", here);
    }
    case "budget": {
      const used = ordered ? `used, or set aside for work in other programs (${duration(ordered)})` : "used";
      const text = `All ${duration(total)} are ${used}. Raise the budget to go on, or finish here.`;
      return notice(
        "The budget is spent",
        text,
        budgetForm(() => queue.refresh()),
        onwards(),
      );
    }
    case "failed":
      return waiting("No questions can be fetched", `${messageOf(queue.failure)} The page keeps trying.`);
    case "done":
      return notice(
        "Nothing is left to ask",
        "Every image is labelled, or was skipped. Whoever runs this campaign can add more images.",
        onwards(),
      );
    case "missing":
      return waiting(
        "The images cannot be found",
        "Their folder was moved, or its disk is not connected. The questions go on as soon as it is back.",
      );
    case "waiting":
      return waiting("Choosing the next questions", "Waiting costs no budget.");
  }
}
