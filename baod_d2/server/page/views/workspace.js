// The frame around a task: its prompt above, the image in the middle, and classes and answers below.

import { campaign, whenReached } from "../net/campaign.js";
import { picture } from "../net/pictures.js";
import { Stage } from "../stage/stage.js";
import { button, pressedAt } from "../ui/commands.js";
import { fill, h, refill } from "../ui/dom.js";
import { messageOf } from "../ui/format.js";
import { hint, notice, waiting } from "../ui/notices.js";

/** @import { Task } from "../questions/task.js" */
/** @import { Command } from "../ui/commands.js" */

/**
 * @typedef {object} Showing
 * @property {string[] | ImageBitmap} pictures the paths that must have loaded before anyone can answer
 * @property {Command[]} moves ways to leave the task, which work without its pictures too
 * @property {HTMLElement[]} [tools]
 * @property {() => void} [onReady]
 */

const DOUBLE_CLICK_MILLISECONDS = 500;
// Nobody looks at a picture and decides in less.
const FASTEST_ANSWER_MILLISECONDS = 250;

export class Workspace {
  stage = new Stage();
  #prompt = h("h2", { "aria-live": "polite" });
  #hint = h("p", { class: "hint", role: "status" });
  #wait = h("p", { class: "wait", role: "status" });
  #note = h("p", { class: "note" });
  #tools = h("div", { class: "tools" });
  #body = h("div", { class: "body" });
  #classes = h("div", { class: "class-slot" });
  #buttons = h("div", { class: "buttons" });
  element = h(
    "section",
    { class: "workspace" },
    h(
      "div",
      { class: "prompt" },
      this.#prompt,
      this.#tools,
      h("div", { class: "remarks" }, this.#hint, this.#wait, this.#note),
      this.stage.controls,
    ),
    h("div", { class: "middle" }, this.stage.element, this.#body),
    h("div", { class: "dock" }, this.#classes, this.#buttons),
  );
  /** @type {Task | null} */
  task = null;
  /** @type {Command[]} */
  commands = [];
  #shownAt = -Infinity;

  /** @param {HTMLElement} [news] a remark that comes before the note, while it has text */
  constructor(news) {
    if (news) this.#note.before(news);
    // The second half of a double click must not answer the question that the first half brought up.
    const guard = (/** @type {MouseEvent} */ event) => {
      if (event.detail > 1 && performance.now() - this.#shownAt < DOUBLE_CLICK_MILLISECONDS) event.stopPropagation();
    };
    this.element.addEventListener("click", guard, { capture: true });
    campaign.addEventListener("classes", () => {
      if (this.task) fill(this.#prompt, ...this.task.prompt);
      this.stage.redraw();
    });
  }

  /** Returns whether the last key or click came too soon to be about the task on the screen, and says so if it did. */
  refusesAsUnseen() {
    const unseen = pressedAt - this.#shownAt < FASTEST_ANSWER_MILLISECONDS;
    if (unseen) hint("That came too fast for this image, and was not counted.");
    return unseen;
  }

  /** @param {string} reason why the person has to wait, or "" once they need not */
  showWait = (reason) => {
    if (this.#wait.textContent === reason) return;
    fill(this.#wait, reason && h("span", { class: "spinner" }), reason);
    if (reason) hint();
  };

  /**
   * @param {Task} task
   * @param {Showing} showing
   */
  show(task, showing) {
    this.close();
    this.task = task;
    fill(this.#prompt, ...task.prompt);
    fill(this.#note, task.note);
    fill(this.#tools, ...(task.tools ?? []), ...(showing.tools ?? []));
    fill(this.#classes, task.classes);
    const { pictures } = showing;
    if (pictures instanceof ImageBitmap) return this.#ready(task, showing, pictures);
    const loading = pictures.map(picture);
    if (loading.every(({ bitmap }) => bitmap)) return this.#ready(task, showing, loading[0].bitmap);
    this.#display("loading", waiting("Loading the image"), showing.moves);
    this.#load(task, showing, pictures);
  }

  /**
   * Shows something in place of a task.
   * @param {HTMLElement} content
   * @param {Command[]} moves
   */
  say(content, moves = []) {
    this.close();
    for (const part of [this.#prompt, this.#note, this.#tools, this.#classes]) fill(part);
    this.#display("notice", content, moves);
  }

  close() {
    this.task?.close?.();
    this.task = null;
    this.stage.clear();
    this.#shownAt = performance.now();
    this.showWait("");
    fill(this.#hint);
  }

  /** @type {(task: Task, showing: Showing, paths: string[]) => Promise<void>} tries until a picture comes */
  async #load(task, showing, paths) {
    if (task !== this.task) return;
    const loading = paths.map(picture);
    const [first] = await Promise.allSettled(loading.map(({ loaded }) => loaded));
    if (task !== this.task) return;
    if (loading.some(({ bitmap }) => bitmap)) return this.#ready(task, showing, loading[0].bitmap);
    whenReached(() => this.#load(task, showing, paths));
    if (this.element.dataset.state === "failed") return;
    const reason = `${first.status === "rejected" ? messageOf(first.reason) : ""} The page keeps trying.`;
    this.#display("failed", notice("This image cannot be shown", reason), showing.moves);
  }

  /** @type {(task: Task, showing: Showing, bitmap: ImageBitmap | null) => void} */
  #ready(task, { moves, onReady }, bitmap) {
    this.#display(task.scene ? "stage" : "grid", task.grid, moves, task.answers);
    this.commands = [...task.answers, ...moves, ...(task.keys ?? []), ...(task.scene ? this.stage.commands : [])];
    if (task.scene && bitmap) this.stage.show(task.scene, bitmap);
    this.#shownAt = performance.now();
    onReady?.();
  }

  /** @type {(state: string, content: HTMLElement | undefined, moves: Command[], answers?: Command[]) => void} */
  #display(state, content, moves, answers = []) {
    this.element.dataset.state = state;
    this.commands = moves;
    fill(this.#body, content);
    refill(
      this.#buttons,
      ...moves.map((move) => button(move, { class: "plain" })),
      ...answers.map((one) => button(one)),
    );
  }
}
