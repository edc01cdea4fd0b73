// Asks one step after another, and says why when there is none.

import { campaign } from "../net/campaign.js";
import { memory } from "../net/memory.js";
import { prefetch } from "../net/pictures.js";
import { Clock } from "../questions/clock.js";
import { storeDraft, storeRevision, storedDraft, storedRevisions } from "../questions/drafts.js";
import { Queue, overlaps, subjectOf } from "../questions/queue.js";
import { inSteps, makeTask, picturesOf, suitsGrid } from "../questions/steps.js";
import { button } from "../ui/commands.js";
import { byId } from "../ui/dom.js";
import { hint } from "../ui/notices.js";
import { newsLine } from "./news.js";
import { stopNotice } from "./stops.js";
import { Workspace } from "./workspace.js";

/** @import { Question, Reply } from "../net/types.js" */
/** @import { Draft, Revision } from "../questions/drafts.js" */
/** @import { Command } from "../ui/commands.js" */

const STEPS_PREFETCHED = 6;
const RENEW_MILLISECONDS = 30_000;
// Newer suggestions are ready a moment after each answer.
const RENEW_MILLISECONDS_WHILE_LEARNING = 500;

/** @param {Question[]} step */
const idsOf = (step) => step.map(({ id }) => id);

export class AnnotateView {
  #workspace = new Workspace(newsLine);
  element = this.#workspace.element;
  #paused = false;
  #clock = new Clock((paused) => (byId("paused").hidden = !(this.#paused = paused)));
  /** @type {Question[] | null} */
  #step = null;
  /** @type {Revision | null} the earlier answer that is on the screen again */
  #revisited = null;
  /** @type {Draft | null} */
  #draft = null;
  /** @type {string | null} the notice on the screen */
  #stop = null;
  #open = false;
  #edited = false;
  #elsewhere = false;
  /** @type {string | undefined} the task's work when it was last known to be nothing that would be missed */
  #dispensable;
  #tabs = new BroadcastChannel(`baod/${campaign.state.id}`);

  /**
   * @param {string} annotator
   * @param {import("../net/outbox.js").Outbox} outbox
   */
  constructor(annotator, outbox) {
    this.outbox = outbox;
    const queue = (this.queue = new Queue(
      annotator,
      outbox,
      () => this.#inUse(),
      () => this.#renewable(),
    ));
    queue.addEventListener("change", () => this.#update());
    campaign.addEventListener("change", () => this.#update());
    outbox.addEventListener("saved", () => this.#open && queue.refresh());
    if (outbox.entries.length) outbox.addEventListener("saved", () => queue.recall(), { once: true });
    addEventListener("pagehide", () => this.#keepDraft());
    // A browser has one name and one draft, so two tabs would show the same question.
    this.#tabs.onmessage = () => {
      if (!this.#open) return;
      this.#elsewhere = true;
      this.#update();
    };
    setInterval(() => {
      const period = campaign.state.learns_at_once ? RENEW_MILLISECONDS_WHILE_LEARNING : RENEW_MILLISECONDS;
      const due = !this.#step || (!this.#paused && performance.now() - queue.refreshedAt > period);
      if (due && this.#open && !this.#elsewhere && !document.hidden) queue.refresh();
    }, 1000);
  }

  get commands() {
    const undo = () => this.#workspace.task?.undo?.() || this.#back();
    const grid = this.#step && !this.#revisited && suitsGrid(this.#step[0]) ? [this.#gridSwitch] : [];
    return [...this.#workspace.commands, { label: "Undo", keys: ["mod+z"], run: undo }, ...grid];
  }

  open() {
    [this.#open, this.#elsewhere] = [true, false];
    this.#tabs.postMessage(this.queue.annotator);
    this.#draft = storedDraft();
    this.#present();
    this.queue.refresh();
    this.queue.recall();
  }

  close() {
    this.#leaveStep();
    this.#workspace.close();
    this.#open = false;
  }

  /** @type {Command} */
  #gridSwitch = {
    label: "Grid",
    keys: ["g"],
    run: () => {
      if (!this.#mayDiscard("Grid")) return;
      const seconds = this.#clock.stop();
      memory.set("grids", !memory.get("grids"));
      this.#step = null;
      this.#storeDraft(null);
      this.#present(seconds);
      if (memory.get("grids") && this.#steps()[0]?.length === 1)
        hint("Grids are on. This question has no others like it.");
    },
  };

  /** @type {(action: string) => boolean} The first time that an action would discard work, it only warns. */
  #mayDiscard(action) {
    const work = JSON.stringify(this.#workspace.task?.draft?.());
    if (work === this.#dispensable) return true;
    this.#dispensable = work;
    hint(`That would discard your changes here. If you mean to, choose ${action} again.`);
    return false;
  }

  #steps() {
    const { questions } = this.queue;
    // A grid that has been begun keeps its pictures, whatever joins the queue.
    const begun = questions.filter((question) => this.#draft?.subjects.includes(subjectOf(question)));
    const rest = inSteps(
      questions.filter((question) => !begun.includes(question)),
      Boolean(memory.get("grids")),
    );
    const first = this.#draft?.step ?? begun;
    return first.length ? [first, ...rest] : rest;
  }

  /** @returns {number[]} */
  #inUse() {
    return [...new Set([...(this.#draft?.ids ?? []), ...this.#steps().slice(0, 2).flatMap(idsOf)])];
  }

  /** @returns {number[]} the next step, and an untouched one on the screen that shows no suggestion yet */
  #renewable() {
    const [current = [], next = []] = this.#steps();
    const isBare = current.every(
      ({ boxes, threshold }) => !boxes.some(({ score }) => score && score >= (threshold ?? 0)),
    );
    return idsOf(isBare && !this.#edited && !this.#draft?.step ? [...current, ...next] : next);
  }

  #whyStopped() {
    if (this.#elsewhere) return "elsewhere";
    if (this.#draft?.step) return null;
    if (campaign.state.budget.left <= this.outbox.seconds) return "budget";
    if (this.queue.questions.length) return null;
    if (this.queue.failure) return "failed";
    return this.queue.empty ?? "waiting";
  }

  /** Work in hand is never taken off the screen, except for another tab. */
  #update() {
    if (!this.#open) return;
    if (this.#revisited && !this.#edited && !this.#elsewhere) this.#followLabel(this.#revisited);
    const leased = new Set(idsOf(this.queue.questions));
    const stands = this.#step && (this.#revisited || this.#edited || this.#step.every(({ id }) => leased.has(id)));
    if (stands && !this.#elsewhere) return this.#prefetch();
    if (this.#step || this.#stop !== `${this.#whyStopped()} ${this.queue.given.length > 0}`) this.#present();
  }

  #prefetch() {
    prefetch(this.#steps().slice(0, STEPS_PREFETCHED).flatMap(picturesOf));
  }

  /** Shows the first step of the queue, once no change to an earlier answer is left unfinished. */
  #present(seconds = 0) {
    this.#leaveStep();
    const [unfinished] = this.#elsewhere ? [] : storedRevisions();
    if (unfinished) return this.#revisit(unfinished);
    const stop = this.#whyStopped();
    if (stop) {
      const canGoBack = this.queue.given.length > 0;
      this.#stop = `${stop} ${canGoBack}`;
      this.#workspace.say(stopNotice(stop, this.queue), canGoBack && !this.#elsewhere ? [this.#backCommand] : []);
      return;
    }
    const [step] = this.#steps();
    const subjects = step.map(subjectOf);
    const begun = String(this.#draft?.subjects) === String(subjects) && this.#draft;
    this.#draft = { replies: [], seconds, ...begun, ids: idsOf(step), subjects };
    this.#ask(step, this.#draft.replies, this.#draft.seconds);
    this.#prefetch();
  }

  /** @type {Command} */
  #backCommand = { label: "Back", keys: ["b"], run: () => this.#back() };

  #back() {
    const { given } = this.queue;
    const shown = given.findIndex(({ step }) => overlaps(step, this.#revisited?.step ?? []));
    const earlier = given[(shown < 0 ? given.length : shown) - 1];
    if (!earlier || this.#elsewhere)
      return hint("There is no earlier answer to go back to. All labels are under Labels.");
    this.#revisit(earlier);
    this.queue.recall();
  }

  /** @param {Revision} earlier an answer, which is shown with its unfinished change if it has one */
  #revisit(earlier) {
    this.#leaveStep();
    const unfinished = storedRevisions().find(({ step }) => overlaps(step, earlier.step));
    const { step, replies } = unfinished ?? earlier;
    this.#revisited = { step, replies };
    this.#ask(step, replies, 0);
    this.#edited = Boolean(unfinished);
    if (unfinished) hint("Your change to this answer is not saved yet. Done saves it.");
  }

  /** @param {Revision} shown an untouched earlier answer, which is shown anew if its label has changed since */
  #followLabel(shown) {
    const now = this.queue.given.find(({ step }) => overlaps(step, shown.step));
    const versions = (/** @type {Revision} */ { step }) => String(step.map(({ version }) => version));
    if (now && versions(now) !== versions(shown)) this.#revisit(now);
  }

  /** @type {(step: Question[], earlier: Reply[], seconds: number) => void} */
  #ask(step, earlier, seconds) {
    const workspace = this.#workspace;
    const finish = () => {
      if (this.#revisited) storeRevision(step, null);
      else this.#storeDraft(null);
      this.#step = null;
      this.#present();
    };
    const answer = (/** @type {Reply[]} */ replies) => {
      if (workspace.task !== task || workspace.refusesAsUnseen()) return;
      this.queue.answer(step, replies, this.#clock.stop());
      finish();
    };
    const changed = () => {
      if (workspace.task !== task) return;
      this.#edited = true;
      workspace.stage.redraw();
      if (!this.#revisited) return this.#keepDraft();
      const replies = task.draft?.() ?? null;
      storeRevision(step, JSON.stringify(replies) === unchanged ? null : replies);
    };
    const waitFor = (/** @type {string} */ reason) => {
      if (workspace.task !== task) return;
      workspace.showWait(reason);
      this.#clock.hold(Boolean(reason));
    };
    const task = makeTask(step, earlier, { answer, changed, waitFor, stage: workspace.stage });
    const isResumed = storedRevisions().some((revision) => overlaps(revision.step, step));
    const unchanged = isResumed ? null : JSON.stringify(task.draft?.());
    this.#dispensable = earlier.length ? undefined : JSON.stringify(task.draft?.());
    const skip = () => this.#mayDiscard("Skip") && answer(step.map(() => ({ skip: true })));
    /** @type {Command[]} */
    const moves = [
      ...(task.undo ? [{ label: "Undo", keys: ["z"], run: () => task.undo?.() || this.#back() }] : []),
      { ...this.#backCommand, keys: task.undo ? ["b"] : ["b", "z"] },
      this.#revisited
        ? { label: "Leave as it was", keys: ["r"], run: finish }
        : { label: "Skip", keys: ["s"], run: skip },
    ];
    const grids = suitsGrid(step[0]) && !this.#revisited;
    const tools = grids ? [button(this.#gridSwitch, { "aria-pressed": Boolean(memory.get("grids")) })] : [];
    [this.#step, this.#stop, this.#edited] = [step, null, earlier.length > 0];
    Object.assign(this.element.dataset, { questions: idsOf(step).join(" "), action: step[0].action });
    this.element.classList.toggle("revisited", Boolean(this.#revisited));
    workspace.show(task, { pictures: picturesOf(step), moves, tools, onReady: () => this.#clock.start(seconds) });
  }

  #leaveStep() {
    this.#keepDraft();
    this.#clock.stop();
    this.#step = this.#revisited = this.#stop = null;
    this.element.classList.remove("revisited");
    Object.assign(this.element.dataset, { questions: "", action: "" });
  }

  #keepDraft() {
    if (!this.#step || this.#revisited || !this.#draft || this.#elsewhere) return;
    const replies = this.#edited && this.#workspace.task?.draft?.();
    const seconds = Math.max(this.#clock.read(), this.#draft.seconds);
    this.#storeDraft({ ...this.#draft, ...(replies && { step: this.#step, replies }), seconds });
  }

  /** @param {Draft | null} draft */
  #storeDraft(draft) {
    this.#draft = draft;
    storeDraft(draft);
  }
}
