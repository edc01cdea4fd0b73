// Starts the page, and shows the view that the address names.

import { pause } from "./net/api.js";
import { campaign } from "./net/campaign.js";
import { memory } from "./net/memory.js";
import { Outbox } from "./net/outbox.js";
import { hasUnstoredWork } from "./questions/drafts.js";
import { listenForKeys } from "./ui/commands.js";
import { byId, fill } from "./ui/dom.js";
import { messageOf } from "./ui/format.js";
import { complain, waiting } from "./ui/notices.js";
import { AnnotateView } from "./views/annotate.js";
import { watchConflicts } from "./views/conflicts.js";
import { DownloadView } from "./views/download.js";
import { watchHeader } from "./views/header.js";
import { openKeys } from "./views/keys.js";
import { LabelsView } from "./views/labels.js";
import { nameOfAnnotator, openNames } from "./views/names.js";
import { watchModels } from "./views/news.js";
import { ProgressView } from "./views/progress.js";
import { TryView } from "./views/try-photo.js";

/** @import { Command } from "./ui/commands.js" */
/** @typedef {{element: HTMLElement, commands: Command[], open: (detail?: string) => void, close: () => void}} View */

/** @param {unknown} error */
const reportFault = (error) => complain(`The page has a fault: ${messageOf(error)}. Reloading it loses no answer.`);
addEventListener("error", ({ error }) => error && reportFault(error));
addEventListener("unhandledrejection", ({ reason }) => reportFault(reason));

const main = byId("main");
await campaign.refresh();
while (campaign.failure) {
  fill(main, waiting("Not connected", messageOf(campaign.failure)));
  await pause(1000);
  await campaign.refresh();
}
campaign.poll();
document.title = `${campaign.state.name} · BAOD`;
byId("campaign").textContent = campaign.state.name;
memory.upgrade();
memory.set("campaign-name", campaign.state.name);
const outbox = new Outbox();
addEventListener("beforeunload", (event) => (outbox.fragile || hasUnstoredWork()) && event.preventDefault());
watchHeader(outbox);
watchConflicts(outbox);
watchModels();
const annotator = await nameOfAnnotator(main);

/** @type {Record<string, View>} */
const views = {
  "#annotate": new AnnotateView(annotator, outbox),
  "#progress": new ProgressView(),
  "#labels": new LabelsView(annotator),
  "#try": new TryView(),
  "#download": new DownloadView(),
};
/** @type {View | undefined} */
let view;

function route() {
  const [named, detail] = location.hash.split("/");
  const address = Object.hasOwn(views, named) ? named : "#annotate";
  view?.close();
  view = views[address];
  for (const link of byId("views").children) link.ariaCurrent = link.getAttribute("href") === address ? "page" : null;
  fill(main, view.element);
  view.open(detail);
}

/** @type {() => Command[]} */
const commands = () => [
  ...(view?.commands ?? []),
  { label: "This list", keys: ["?"], run: () => openKeys(commands()) },
];
listenForKeys(commands);
byId("keys").addEventListener("click", () => openKeys(commands()));
byId("annotator").textContent = annotator;
byId("annotator").addEventListener("click", () => openNames(annotator));
addEventListener("hashchange", route);
// The link of the view that is open loads it afresh.
for (const link of byId("views").children) {
  link.addEventListener("click", () => link.getAttribute("href") === location.hash && route());
}
document.body.classList.add("started");
route();
