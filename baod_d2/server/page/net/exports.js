// The downloads that the server makes as jobs. One that this browser has asked for is saved as soon as it is ready.

import { h } from "../ui/dom.js";
import { call, pause } from "./api.js";
import { memory } from "./memory.js";

/** @import { Export, Exports } from "./types.js" */

const POLL_MILLISECONDS = 1000;

/** @type {(made: Export) => string} A plain link, since a zip of all images may not fit the browser's memory. */
export const addressOf = ({ id }) => `api/exports/${id}`;

/** @param {Export} job */
export const isRunning = ({ phase }) => phase !== "ready" && phase !== "failed";

/** @returns {string[]} */
const awaited = () => memory.get("awaited-exports") ?? [];

/** Sends "change" with each new listing. */
export class ExportJobs extends EventTarget {
  /** @type {Exports | null} */
  listing = null;
  /** Whether a view shows the listing. */
  isWatched = false;
  #requests = 0;

  constructor() {
    super();
    this.#poll();
  }

  async #poll() {
    for (;;) {
      await pause(POLL_MILLISECONDS);
      if (!document.hidden && (this.isWatched || awaited().length)) await this.refresh();
    }
  }

  async refresh() {
    const [requests, before] = [this.#requests, awaited()];
    // The top bar says so if the server does not answer.
    const listing = await call("GET", "exports").catch(() => null);
    if (listing && requests === this.#requests) this.#take(listing, before);
  }

  /** @type {(listing: Exports, asked: string[]) => void} `asked` were awaited before the listing was made */
  #take(listing, asked) {
    for (const id of asked.filter((one) => awaited().includes(one))) {
      const job = listing.exports.find((one) => one.id === id);
      if (job && isRunning(job)) continue;
      memory.set(
        "awaited-exports",
        awaited().filter((one) => one !== id),
      );
      if (job?.phase === "ready") h("a", { href: addressOf(job), download: job.name }).click();
    }
    this.listing = listing;
    this.dispatchEvent(new Event("change"));
  }

  /** @param {{kind: Export["kind"], model: string, format?: string, images?: boolean}} request */
  async start(request) {
    /** @type {Exports} */
    const listing = await call("POST", "exports", request);
    const ids = listing.exports.filter(({ kind }) => kind === request.kind).map(({ id }) => id);
    this.#requests += 1;
    memory.set("awaited-exports", [...awaited(), ...ids]);
    this.#take(listing, ids);
  }

  /** @param {Export} job */
  async stop({ id }) {
    await call("DELETE", `exports/${id}`);
    this.#requests += 1;
    await this.refresh();
  }
}
