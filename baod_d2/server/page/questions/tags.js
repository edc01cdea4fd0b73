// tag: which classes an image holds.

import { ClassBar } from "../editor/class-bar.js";
import { History } from "../editor/history.js";
import { hint } from "../ui/notices.js";
import { done, nothing } from "./task.js";

// People overlook the classes that they are not shown.
const MOST_SHOWN = 30;

/** @type {import("./task.js").MakeTask} */
export function tagTask([{ image, classes }], [earlier], host) {
  const tags = new History(earlier?.tags ?? [], () => {
    bar.draw();
    host.changed();
  });
  const bar = new ClassBar({
    names: classes,
    room: MOST_SHOWN,
    label: "Tag a class, or take the tag back",
    chosen: () => tags.value,
    choose: (name) =>
      tags.set(tags.value.includes(name) ? tags.value.filter((tag) => tag !== name) : [...tags.value, name]),
  });
  const send = () => host.answer([{ tags: tags.value }]);
  return {
    prompt: ["Which classes are in this image?"],
    note: "Choose all that you see.",
    scene: { image, tool: { paint() {} } },
    classes: bar.element,
    answers: [
      nothing(() => (tags.value.length ? hint("The image has tags. Take them back first.") : send())),
      done(() => (tags.value.length ? send() : hint("No class is chosen. If none is here, press 0."))),
    ],
    keys: bar.commands,
    undo: tags.undo,
    draft: () => [{ tags: tags.value }],
  };
}
