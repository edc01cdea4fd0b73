// What the API takes and returns. server/schemas.py describes each field.

/**
 * @typedef {import("../stage/geometry.js").Rect & {name: string, score?: number | null}} Box
 * @typedef {{name: string, x: number, y: number}} Mark
 * @typedef {{key: string, name: string, width: number, height: number}} Image
 * @typedef {{total: number, spent: number, ordered: number, left: number, hourly_rate: number | null}} Budget
 *
 * @typedef {object} Question
 * @property {number} id
 * @property {"box" | "upgrade" | "correct" | "tag" | "tag_class" | "verify" | "pick" | "click"} action
 * @property {string} group
 * @property {Image} image
 * @property {string[]} classes
 * @property {Box[]} boxes
 * @property {number | null} threshold null, which only the page sets, shows every suggestion
 * @property {Mark[]} points
 * @property {string[]} present
 * @property {boolean} evaluation
 * @property {number} version
 * @property {string[]} [otherClasses] the page's own note: those that the campaign had then, and it is not about
 * @property {string} [askedOf] the page's own note: the name that holds its lease
 *
 * @typedef {object} Reply
 * @property {Box[] | null} [boxes]
 * @property {string[] | null} [tags]
 * @property {boolean | null} [present]
 * @property {"yes" | "no" | "loose" | "class" | null} [verdict]
 * @property {string | null} [name]
 * @property {number | null} [choice]
 * @property {Mark[] | null} [points]
 * @property {boolean} [skip]
 * @property {number} [threshold]
 * @property {Box[]} [alike]
 *
 * @typedef {Reply & {question: number, seconds: number, made_at: number, version?: number}} Answer
 * @typedef {{question: Question, reply: Reply, made_at: number}} Answered
 * @typedef {{question: number, outcome: string, message: string | null, label: Label | null}} Receipt
 * @typedef {{receipts: Receipt[], budget: Budget}} Receipts
 * @typedef {{questions: Question[], empty: "waiting" | "budget" | "done" | "missing" | null, budget: Budget}} Lease
 *
 * @typedef {object} Learning
 * @property {"starting" | "features" | "idle" | "training" | "choosing" | "final" | "failed"} phase
 * @property {string} message
 * @property {string | null} error
 * @property {number | null} round
 * @property {boolean} is_final
 * @property {number | null} progress
 * @property {number | null} seconds_left
 * @property {number} first_boxed_images
 *
 * @typedef {object} Model
 * @property {"round" | "final"} kind
 * @property {string} name
 * @property {boolean} is_current
 * @property {number | null} unseen_labels
 * @property {boolean} other_classes
 *
 * @typedef {object} Export
 * @property {string} id
 * @property {"all_labels" | "counts" | "onnx" | "small_onnx" | "labels" | "weights"} kind
 * @property {"training" | "waiting" | "working" | "ready" | "failed"} phase
 * @property {string} message
 * @property {number | null} progress
 * @property {number | null} seconds_left
 * @property {string} name
 * @property {string | null} model
 * @property {boolean} model_was_older
 * @property {boolean} is_current
 * @property {string[]} warnings
 *
 * @typedef {Model & {quality: string}} ScoredModel
 * @typedef {{models: ScoredModel[], final_fit_was_replaced: boolean, exports: Export[]}} Exports
 *
 * @typedef {"boxed" | "lacking_classes" | "partly_boxed" | "tagged"} Stage
 *
 * @typedef {object} State
 * @property {string} id
 * @property {string} name
 * @property {string[]} classes
 * @property {Budget} budget
 * @property {number} images
 * @property {Record<Stage | "labelled" | "evaluation" | "boxes", number>} counts
 * @property {string[]} annotators
 * @property {boolean} shared
 * @property {Record<string, string>} renamed
 * @property {Learning} learning
 * @property {Model[]} models
 * @property {boolean} one_click
 * @property {boolean} learns_at_once
 * @property {string[]} label_formats
 * @property {string[]} warnings
 *
 * @typedef {{hours: number, map: number, low: number, high: number, series: number}} CurvePoint
 * @typedef {{name: string, answers: number, seconds: number}} Work
 *
 * @typedef {object} ClassProgress
 * @property {string} name
 * @property {number} boxes
 * @property {number} images
 * @property {number | null} map
 * @property {number[] | null} interval
 * @property {string | null} withheld
 *
 * @typedef {object} ClassQuality
 * @property {number | null} precision
 * @property {number | null} recall
 * @property {number[] | null} precision_interval
 * @property {number[] | null} recall_interval
 *
 * @typedef {object} Progress
 * @property {number | null} precision
 * @property {number | null} recall
 * @property {number[] | null} precision_interval
 * @property {number[] | null} recall_interval
 * @property {{summary: string[], classes: Record<string, ClassQuality | undefined>} | null} quality
 * @property {"detector" | "labels"} goal
 * @property {number | null} errors_left
 * @property {number[] | null} errors_left_interval
 * @property {CurvePoint[]} curve
 * @property {number | null} map
 * @property {number[] | null} map_interval
 * @property {string | null} map_withheld
 * @property {number | null} gain_of_an_hour
 * @property {string | null} gain_withheld
 * @property {number} evaluation_images
 * @property {number} pooled_classes
 * @property {ClassProgress[]} classes
 * @property {Work[]} annotators
 * @property {Work[]} actions
 * @property {{action: string, pairs: number, agreement: number}[]} agreement
 *
 * @typedef {object} Label
 * @property {Image} image
 * @property {Box[]} boxes
 * @property {Mark[]} points
 * @property {string[]} present
 * @property {boolean} boxed
 * @property {Stage} stage
 * @property {string[]} lacking
 * @property {boolean} evaluation
 * @property {{reason: string, box: Box | null} | null} doubt
 * @property {number} version
 * @property {string | null} annotator
 *
 * @typedef {{width: number, height: number, boxes: Box[], thresholds: Record<string, number>}} Detected
 */

export {};
