// The frame around a task: its prompt above, the image in the middle, and classes and answers below.

import { picture } from "../net/pictures.js";
import { Stage } from "../stage/stage.js";
import { button } from "../ui/commands.js";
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

export class Workspace {
  stage = new Stage();
  #prompt = h("h2", { "aria-live": "polite" });
  #note = h("p", { class: "note" });
  #tools = h("div", { class: "tools" });
  #body = h("div", { class: "body" });
  #classes = h("div", { class: "class-slot" });
  #buttons = h("div", { class: "buttons" });
  element = h(
    "section",
    { class: "workspace" },
    h("div", { class: "prompt" }, this.#prompt, this.#note, this.#tools),
    h("div", { class: "middle" }, this.stage.element, this.#body),
    h("div", { class: "dock" }, this.#classes, this.#buttons),
  );
  /** @type {Task | null} */
  task = null;
  /** @type {Command[]} */
  commands = [];
  #shownAt = -Infinity;

  constructor() {
    // The second half of a double click must not answer the question that the first half brought up.
    const guard = (/** @type {MouseEvent} */ event) => {
      if (event.detail > 1 && performance.now() - this.#shownAt < DOUBLE_CLICK_MILLISECONDS) event.stopPropagation();
    };
    this.element.addEventListener("click", guard, { capture: true });
  }

  /**
   * @param {Task} task
   * @param {Showing} showing
   */
  show(task, showing) {
    if (task !== this.task) this.close();
    this.task = task;
    fill(this.#prompt, ...task.prompt);
    this.#note.textContent = this.#note.title = task.note ?? "";
    fill(this.#tools, ...(task.tools ?? []), ...(showing.tools ?? []));
    fill(this.#classes, task.classes);
    const { pictures } = showing;
    if (pictures instanceof ImageBitmap) return this.#ready(task, showing, pictures);
    const loading = pictures.map(picture);
    if (loading.every(({ bitmap }) => bitmap)) return this.#ready(task, showing, loading[0].bitmap);
    this.#display("loading", waiting("Loading the image"), showing.moves);
    Promise.allSettled(loading.map(({ loaded }) => loaded)).then(([first]) => {
      if (task !== this.task) return;
      if (loading.some(({ bitmap }) => bitmap)) return this.#ready(task, showing, loading[0].bitmap);
      const retry = button({ label: "Try again", keys: [], run: () => this.show(task, showing) });
      const reason = first.status === "rejected" ? messageOf(first.reason) : "";
      this.#display("failed", notice("This image cannot be shown", reason, retry), showing.moves);
    });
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
    hint();
  }

  /** @type {(task: Task, showing: Showing, bitmap: ImageBitmap | null) => void} */
  #ready(task, { moves, onReady }, bitmap) {
    this.#display(task.scene ? "stage" : "grid", task.grid, moves, task.answers);
    this.commands = [...task.answers, ...moves, ...(task.keys ?? []), ...(task.scene ? this.stage.commands : [])];
    if (task.scene && bitmap) this.stage.show(task.scene, bitmap);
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
