// The labels in the order in which the editor goes through them, across the gallery's pages.

import { call } from "../net/api.js";

/** @import { Labels } from "../net/label-types.js" */
/** @import { Label } from "../net/types.js" */

// How near an end of the known labels the next ones are fetched, and how far to each side of that end.
const LEAD = 3;
const REACH = 36;

/** @type {(offset: number, limit: number, name: string) => Promise<Labels>} `name` is a class, or "" for all */
export const fetchLabels = (offset, limit, name) =>
  call("GET", `labels?${new URLSearchParams({ offset: String(offset), limit: String(limit), ...(name && { name }) })}`);

/**
 * Saving a label moves it to the gallery's front. So the walk keeps its own order, and finds its continuation by the
 * label at its end, before that one is saved.
 */
export class LabelWalk {
  /** @type {Promise<unknown>} */
  #fetching = Promise.resolve();

  /**
   * @param {Label[]} labels
   * @param {{offset: number, name: string} | null} page of the gallery that they are; null if they are all there is
   */
  constructor(labels, page) {
    this.page = page;
    /** By their positions in the gallery when the walk began. */
    this.labels = new Map(labels.map((label, index) => [(page?.offset ?? 0) + index, label]));
  }

  /** @type {(position: number) => Promise<Label | undefined>} */
  async at(position) {
    if (!this.labels.has(position)) await this.lookAround(position);
    return this.labels.get(position);
  }

  /** @param {number} position */
  lookAround(position) {
    return (this.#fetching = this.#fetching.then(async () => {
      const positions = [...this.labels.keys()];
      const [first, last] = [Math.min(...positions), Math.max(...positions)];
      if (position + LEAD > last) await this.#extend(last, 1);
      if (position - LEAD < first && first > 0) await this.#extend(first, -1);
    }));
  }

  /** @type {(end: number, direction: number) => Promise<void>} */
  async #extend(end, direction) {
    if (!this.page) return;
    const offset = Math.max(end - REACH, 0);
    // After a failure, the walk ends in the gallery, which says what is wrong.
    const { labels } = await fetchLabels(offset, 2 * REACH, this.page.name).catch(() => ({ labels: [] }));
    const found = labels.findIndex(({ image }) => image.key === this.labels.get(end)?.image.key);
    const anchor = found < 0 ? end - offset : found;
    const beyond = direction > 0 ? labels.slice(anchor + 1) : labels.slice(0, anchor).reverse();
    const known = new Set([...this.labels.values()].map(({ image }) => image.key));
    const fresh = beyond.filter(({ image }) => !known.has(image.key));
    fresh.forEach((label, index) => this.labels.set(end + direction * (index + 1), label));
  }
}
