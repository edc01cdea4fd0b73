// A value whose changes can be undone.

/** @template Value */
export class History {
  /** @type {Value[]} */
  #past = [];
  /** @type {Value[]} */
  #future = [];

  /**
   * @param {Value} value never changed in place
   * @param {() => void} changed
   */
  constructor(value, changed) {
    this.value = value;
    this.changed = changed;
  }

  /** @param {Value} value */
  set(value) {
    this.#past.push(this.value);
    [this.value, this.#future] = [value, []];
    this.changed();
  }

  undo = () => this.#step(this.#past, this.#future);
  redo = () => this.#step(this.#future, this.#past);

  /**
   * @param {Value[]} from
   * @param {Value[]} to
   */
  #step(from, to) {
    if (!from.length) return false;
    to.push(this.value);
    this.value = /** @type {Value} */ (from.pop());
    this.changed();
    return true;
  }
}
