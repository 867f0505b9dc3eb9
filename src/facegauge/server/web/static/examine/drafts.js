// Each change is kept in this browser at once, and stays there until the server has it.

import { $, newClaim } from "../take/screens.js";
import { call, test } from "../take/server.js";

/** A note is sent after a pause in the typing, or else every so often. */
const [PAUSE_MS, LONGEST_MS] = [1500, 15_000];

const name = () => `${test.memory} drafts`;
const unsent = () => JSON.parse(localStorage.getItem(name())) ?? [];
const keep = (changes) => (changes.length ? localStorage.setItem(name(), JSON.stringify(changes)) : localStorage.removeItem(name()));

export class Drafts {
  #sending = Promise.resolve();

  /** `onRefusal` hears that the link has died, or that the examination was submitted elsewhere. */
  constructor(onRefusal) {
    this.onRefusal = onRefusal;
    addEventListener("visibilitychange", () => this.send());
  }

  async load() {
    await this.send();
    this.items = await call("drafts");
  }

  /** `change` has a `choice` or a `note`. */
  revise(number, change) {
    Object.assign(this.items[number - 1], change);
    const waiting = unsent();
    const isTyping = "note" in change;
    // A later text of the same note replaces one that is still waiting.
    if (isTyping && waiting.at(-1)?.number === number && "note" in waiting.at(-1)) waiting.pop();
    keep([...waiting, { number, claim: newClaim(), ...change }]);
    $("saved").textContent = "Saving…";
    clearTimeout(this.timer);
    this.due ??= Date.now() + LONGEST_MS;
    if (isTyping) this.timer = setTimeout(() => this.send(), Math.min(PAUSE_MS, this.due - Date.now()));
    else this.send();
  }

  /** In order, one at a time. Resolves when the server has them all. */
  send() {
    this.due = null;
    this.#sending = this.#sending.then(async () => {
      for (const { claim } of unsent()) {
        const change = unsent().find((each) => each.claim === claim);
        if (change) await call("revise", change);
        keep(unsent().filter((each) => each.claim !== claim));
      }
      if (!unsent().length && this.items) $("saved").textContent = "Saved";
    });
    this.#sending.catch(this.onRefusal);
    return this.#sending;
  }
}
