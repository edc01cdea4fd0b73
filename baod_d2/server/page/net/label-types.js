// What the routes of the Labels view take and return. server/label_schemas.py describes each field.

/** @import { Box, Image } from "./types.js" */

/**
 * @typedef {import("./types.js").Label & {suggested?: Box[] | null}} Label `stage` is null while nothing is known
 * @typedef {{total: number, doubted: number, labels: Label[], waiting: number, problem: string | null}} Labels
 * @typedef {{image: Image, box: Box, suggested: boolean, evaluation: boolean, version: number}} ShownObject
 *
 * @typedef {object} Objects
 * @property {number} total
 * @property {number} suggested
 * @property {ShownObject[]} objects
 * @property {number} uncompared
 * @property {number} waiting
 * @property {string | null} problem
 */

export {};
