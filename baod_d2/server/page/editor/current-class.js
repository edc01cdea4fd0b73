// The class that the next box or point gets.

import { currentName, lastUsed } from "../net/classes.js";
import { memory } from "../net/memory.js";
import { classesOnOffer } from "./class-bar.js";

export class CurrentClass {
  #question;
  #name;

  /**
   * Starts with the class that was chosen on this image before a reload, or else with one that is known to be in it.
   * @param {import("../net/types.js").Question} question
   */
  constructor(question) {
    this.#question = question;
    const offered = classesOnOffer(question);
    const likely = question.present.map(currentName).filter((name) => offered.includes(name));
    const stored = memory.get("chosen-class");
    this.#name = stored?.image === question.image.key ? stored.name : lastUsed(likely.length ? likely : offered);
  }

  /** @returns {string} */
  get name() {
    const offered = classesOnOffer(this.#question);
    const name = currentName(this.#name);
    return offered.includes(name) ? name : (lastUsed(offered) ?? name);
  }

  set name(name) {
    this.#name = name;
    memory.set("chosen-class", { image: this.#question.image.key, name });
  }
}
