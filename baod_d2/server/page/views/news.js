// What happens behind the questions, in the line under the prompt, where it neither covers nor moves the image.

import { campaign } from "../net/campaign.js";
import { h } from "../ui/dom.js";
import { complain } from "../ui/notices.js";

const NEWS_MILLISECONDS = 20_000;

export const newsLine = h("p", { class: "news", role: "status" });
let [news, timer] = ["", 0];

function draw() {
  const { phase, message } = campaign.state.learning;
  const text = news || (phase === "starting" ? message : "");
  if (newsLine.textContent !== text) newsLine.textContent = text;
}

/** Shows a piece of news for a while. Without text, clears it. */
export function announce(text = "") {
  news = text;
  clearTimeout(timer);
  if (text) timer = setTimeout(announce, NEWS_MILLISECONDS);
  draw();
}

/** Announces the first detector, and says so if a final fit loses its place. */
export function watchModels() {
  let before = campaign.state;
  campaign.addEventListener("change", () => {
    const { models, learning } = campaign.state;
    if (models.length && !before.models.length)
      announce("The first detector is ready. Try it under Try. Labels, counts and the model are under Download.");
    if (models.length && before.learning.is_final && !learning.is_final)
      complain("The classes have changed, so a new model has replaced the final fit. Download can redo it.", "caution");
    before = campaign.state;
    draw();
  });
  draw();
}
