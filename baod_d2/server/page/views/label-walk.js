// The labels in the order in which the editor goes through them, across the gallery's pages.

import { call, callPatiently } from "../net/api.js";

/** @import { Label, Labels } from "../net/label-types.js" */

// How near an end of the known labels the next ones are fetched, and how far to each side of that end.
const LEAD = 3;
const REACH = 36;

/**
 * @param {{offset: number, name: string}} page `name` is a class, or "" for all
 * @param {number} limit
 * @param {boolean} unfinished whether to list the images that are left to the model, in place of the answered ones
 * @returns {Promise<Labels>}
 */
export function fetchLabels({ offset, name }, limit, unfinished) {
  const query = { offset: String(offset), limit: String(limit), ...(name && { name }) };
  return call("GET", `labels?${new URLSearchParams({ ...query, ...(unfinished && { unfinished: "true" }) })}`);
}

/**
 * Saving a label moves it to the gallery's front, or out of the unfinished ones. So the walk keeps its own order, and
 * finds its continuation by the label at its end, before that one is saved.
 */
export class LabelWalk {
  /** @type {Promise<unknown>} */
  #fetching = Promise.resolve();

  /**
   * @param {Label[]} labels
   * @param {{offset: number, name: string} | null} page of the gallery that they are; null if they are all there is
   * @param {boolean} unfinished whether they are shown with the model's boxes
   */
  constructor(labels, page, unfinished) {
    this.page = page;
    this.unfinished = unfinished;
    /** By their positions in the gallery when the walk began. */
    this.labels = new Map(labels.map((label, index) => [(page?.offset ?? 0) + index, label]));
  }

  /** @type {(position: number) => number} returns where it is now, since finished images leave the unfinished ones */
  inGallery(position) {
    const gone = [...this.labels].filter(([other, { boxed }]) => this.unfinished && boxed && other < position);
    return position - gone.length;
  }

  /** @type {(position: number) => boolean} returns whether the model's boxes for a label have yet to be fetched */
  lacksSuggestions(position) {
    const label = this.labels.get(position);
    return Boolean(this.unfinished && label && !label.boxed && !label.suggested);
  }

  /** @type {(position: number) => Promise<Label | undefined>} */
  async at(position) {
    if (!this.labels.has(position)) await this.lookAround(position);
    const label = this.labels.get(position);
    if (label && this.lacksSuggestions(position)) {
      const suggested = await callPatiently("GET", `labels/${label.image.key}?suggested=true`).catch(() => label);
      if (this.labels.get(position) === label) this.labels.set(position, suggested);
    }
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
    const offset = Math.max(this.inGallery(end) - REACH, 0);
    const page = fetchLabels({ ...this.page, offset }, 2 * REACH, this.unfinished);
    // After a failure, the walk ends in the gallery, which says what is wrong.
    const { labels } = await page.catch(() => ({ labels: [] }));
    const found = labels.findIndex(({ image }) => image.key === this.labels.get(end)?.image.key);
    const anchor = found < 0 ? this.inGallery(end) - offset - Number(this.unfinished && direction > 0) : found;
    const beyond = direction > 0 ? labels.slice(anchor + 1) : labels.slice(0, anchor).reverse();
    const known = new Set([...this.labels.values()].map(({ image }) => image.key));
    const fresh = beyond.filter(({ image }) => !known.has(image.key));
    fresh.forEach((label, index) => this.labels.set(end + direction * (index + 1), label));
  }
}
