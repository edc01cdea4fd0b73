// Counts active seconds. A long gap between two inputs is a pause, as is any time in another window or view.

const LONGEST_GAP_SECONDS = 15;
// The look at the image with which a pause began.
const SECONDS_BEFORE_A_PAUSE = 2;

export class Clock {
  #seconds = 0;
  /** @type {number | null} when the running gap began */
  #since = null;
  #running = false;
  #held = false;
  #timer = 0;

  /** @param {(paused: boolean) => void} onPause */
  constructor(onPause) {
    this.onPause = onPause;
    for (const type of ["pointermove", "pointerdown", "keydown", "wheel"]) {
      addEventListener(type, () => this.#tick(), { capture: true, passive: true });
    }
    addEventListener("focus", () => this.#tick());
    addEventListener("blur", () => this.#tick(false));
    document.addEventListener("visibilitychange", () => this.#tick());
    // Reading the list of keys is no work on the question, but typing a class is.
    new MutationObserver(() => this.#tick()).observe(document.body, { childList: true });
  }

  /** @param {number} seconds those that the question has had already */
  start(seconds) {
    this.#reset(seconds, true);
  }

  /** @param {boolean} held whether the person is waiting for the program, which is not their time */
  hold(held) {
    this.#held = held;
    this.#tick();
  }

  read() {
    this.#tick();
    return this.#seconds;
  }

  stop() {
    const seconds = this.read();
    this.#reset(0, false);
    return seconds;
  }

  /** @type {(seconds: number, running: boolean) => void} */
  #reset(seconds, running) {
    this.#seconds = seconds;
    this.#running = running;
    this.#since = null;
    this.hold(false);
  }

  #tick(present = !document.hidden && document.hasFocus()) {
    const now = performance.now() / 1000;
    const gap = now - (this.#since ?? now);
    this.#seconds += gap <= LONGEST_GAP_SECONDS ? gap : SECONDS_BEFORE_A_PAUSE;
    const counts = this.#running && present && !this.#held && !document.querySelector("dialog[open]:not(.finder)");
    this.#since = counts ? now : null;
    this.onPause(this.#running && !counts);
    clearTimeout(this.#timer);
    if (counts) this.#timer = setTimeout(() => this.onPause(true), 1000 * LONGEST_GAP_SECONDS);
  }
}
