// Changing the budget.

import { call, failedAs } from "../net/api.js";
import { campaign } from "../net/campaign.js";
import { oneFieldForm, openDialog } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { duration, messageOf } from "../ui/format.js";

/** @param {() => void} changed */
export function budgetForm(changed) {
  const { total, spent, ordered } = campaign.state.budget;
  // Half as much again, in steps of ten minutes.
  const minutes = 10 * Math.ceil((1.5 * Math.max(total, spent + ordered)) / 600);
  const offer = `${minutes >= 60 ? `${Math.floor(minutes / 60)}h` : ""}${minutes % 60 ? `${minutes % 60}m` : ""}`;
  let askedAbout = "";
  return oneFieldForm({
    label: "New total, as in 2h30m",
    action: "Set the budget",
    field: { value: offer, maxlength: 40 },
    async accept(text) {
      try {
        campaign.update(await call("PUT", "budget", { total: text, ask_if_spent: text !== askedAbout }));
      } catch (error) {
        if (!failedAs(error, "conflict")) throw error;
        askedAbout = text;
        throw new Error(`${messageOf(error)} Then press “Set the budget” again.`);
      }
      changed();
    },
  });
}

export function openBudget() {
  const { total, spent, ordered, hourly_rate: rate } = campaign.state.budget;
  const cost = rate ? `, which cost ${((spent / 3600) * rate).toFixed(2)}` : "";
  const onOrder = ordered ? ` Work in other programs has ${duration(ordered)} set aside.` : "";
  const text = `${duration(spent)} of ${duration(total)} are spent${cost}.${onOrder} Only active time counts.`;
  const dialog = openDialog(
    "Budget",
    "small",
    h("p", {}, text),
    budgetForm(() => dialog.close()),
  );
}
