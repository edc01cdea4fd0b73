// Numbers as people read them.

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds < 119.5) return `${Math.round(seconds)} s`;
  const minutes = Math.round(seconds / 60);
  if (minutes < 60) return `${minutes} min`;
  return `${Math.floor(minutes / 60)} h${minutes % 60 ? ` ${minutes % 60} min` : ""}`;
}

/** @type {(seconds: number | null) => string} returns an estimate in round figures, or "" without one */
export function timeLeft(seconds) {
  if (seconds == null) return "";
  return `about ${duration(seconds < 100 ? 10 * Math.max(Math.ceil(seconds / 10), 1) : Math.max(seconds, 120))} left`;
}

/** @type {(number: number, one: string, many?: string) => string} */
export const count = (number, one, many = `${one}s`) => `${number.toLocaleString("en")} ${number === 1 ? one : many}`;

/** @param {number | null | undefined} value */
export const score = (value) => (value == null ? "–" : value.toFixed(1));

/** @param {number} share */
export const percent = (share) => `${Math.round(100 * share)}%`;

/** @param {string} text */
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1) + (/[.!?]$/.test(text) ? "" : ".");

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));
