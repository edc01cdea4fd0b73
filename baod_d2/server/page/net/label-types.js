// What the routes of the Labels view take and return. server/label_schemas.py describes each field.

/** @import { Label } from "./types.js" */

/**
 * @typedef {{total: number, doubted: number, labels: Label[]}} Labels
 */

export {};
