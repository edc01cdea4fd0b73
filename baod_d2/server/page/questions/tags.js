// tag: which classes an image holds.

import { ClassBar, classesOnOffer } from "../editor/class-bar.js";
import { History } from "../editor/history.js";
import { currentName } from "../net/classes.js";
import { hint } from "../ui/notices.js";
import { done, nothing } from "./task.js";

// People overlook the classes that they are not shown.
const MOST_ROWS = 4;

/** @type {import("./task.js").MakeTask} */
export function tagTask([question], [earlier], host) {
  const tags = new History(earlier?.tags ?? [], () => {
    bar.draw();
    host.changed();
  });
  const bar = new ClassBar({
    names: () => classesOnOffer(question),
    rows: MOST_ROWS,
    label: "Tag a class, or take the tag back",
    chosen: () => tags.value,
    choose(name) {
      const others = tags.value.filter((tag) => currentName(tag) !== name);
      tags.set(others.length < tags.value.length ? others : [...others, name]);
    },
  });
  const send = () => host.answer([{ tags: tags.value.map(currentName) }]);
  return {
    prompt: ["Which classes are in this image?"],
    note: "Choose all that you see.",
    scene: { image: question.image, tool: { paint() {} } },
    classes: bar.element,
    answers: [
      nothing(() => (tags.value.length ? hint("The image has tags. Take them back first.") : send())),
      done(() =>
        tags.value.length ? send() : hint("No class is chosen. If none is in the image, choose “Nothing here”."),
      ),
    ],
    keys: bar.commands,
    undo: tags.undo,
    draft: () => [{ tags: tags.value }],
  };
}
