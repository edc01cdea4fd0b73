// Changing the budget.

import { call } from "../net/api.js";
import { campaign } from "../net/campaign.js";
import { oneFieldForm, openDialog } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { duration } from "../ui/format.js";

/** @param {() => void} changed */
export function budgetForm(changed) {
  const { total, spent, ordered } = campaign.state.budget;
  // Half as much again, in steps of ten minutes.
  const minutes = 10 * Math.ceil((1.5 * Math.max(total, spent + ordered)) / 600);
  const offer = `${minutes >= 60 ? `${Math.floor(minutes / 60)}h` : ""}${minutes % 60 ? `${minutes % 60}m` : ""}`;
  return oneFieldForm({
    label: "New total, as in 2h30m",
    action: "Set the budget",
    field: { value: offer, maxlength: 40 },
    async accept(text) {
      campaign.update(await call("PUT", "budget", { total: text.replaceAll(" ", "") }));
      changed();
    },
  });
}

export function openBudget() {
  const { total, spent, ordered, hourly_rate: rate } = campaign.state.budget;
  const cost = rate ? `, which cost ${((spent / 3600) * rate).toFixed(2)}` : "";
  const onOrder = ordered ? ` Other tools have ${duration(ordered)} on order.` : "";
  const text = `${duration(spent)} of ${duration(total)} are spent${cost}.${onOrder} Only active time counts.`;
  const dialog = openDialog(
    "Budget",
    "small",
    h("p", {}, text),
    budgetForm(() => dialog.close()),
  );
}
