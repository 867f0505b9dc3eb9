// What a trial looks like, and how it is answered.

import { $, element, pressed } from "./screens.js";
import { test } from "./server.js";

export const phase = (name) => ($("trial").dataset.phase = name);
export const canvases = () => [...$("pictures").querySelectorAll("canvas")];
const choices = () => [...$("trial").querySelectorAll("#pictures > button, #scale > button")];

const QUESTIONS = {
  triads: "Which one is a different person?",
  pairs: "Same person, or different people?",
  lists: "Which candidate, if any, is the person on the left?",
};
const KEYS = [..."123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"];

export function buildStage() {
  const isList = test.kind === "lists";
  const key = (name) => element("kbd", {}, name);
  const pictures = Array.from({ length: test.images }, (_, at) => {
    const framed = element("span", { className: "frame" }, element("canvas"));
    const ariaLabel = !isList ? `Image ${at + 1}` : at ? `Candidate ${at}` : "The person sought";
    return test.scale || (isList && !at)
      ? element("div", { role: "img", ariaLabel }, framed)
      : element("button", { ariaLabel }, framed, key(KEYS[at - isList]));
  });
  $("pictures").replaceChildren(...pictures);
  $("trial").className = test.kind;
  const rows = Math.ceil(Math.sqrt((test.images - 1) / 2.5));
  $("trial").style.setProperty("--rows", rows);
  $("trial").style.setProperty("--columns", Math.ceil((test.images - 1) / rows));
  const words = isList ? [["0", "None of these"]] : (test.scale ?? []).map((text, at) => [KEYS[at], text]);
  $("scale").replaceChildren(...words.map(([name, text]) => element("button", {}, key(name), text)));
}

export function clearStage() {
  phase("waiting");
  for (const canvas of canvases()) canvas.width = 1;
  for (const each of $("trial").querySelectorAll(".chosen, .odd")) each.classList.remove("chosen", "odd");
  document.activeElement.blur();
  $("prompt").textContent = QUESTIONS[test.kind];
}

/** Calls `chosen` for the first fresh press of a key, or the first click or tap. */
export function listen(chosen, signal) {
  const buttons = choices();
  let pressedOn = null;
  let open = true;
  const choose = (at, device, event) => {
    if (!open) return;
    open = false;
    buttons[at].classList.add("chosen");
    chosen(at + 1, device, event.timeStamp);
  };
  const onKey = (event) => {
    // By position, because the digits need Shift on some keyboards.
    const name = /^(?:Digit|Numpad)(\d)$/.exec(event.code)?.[1] ?? event.key.toUpperCase();
    const at = buttons.findIndex((button) => button.querySelector("kbd").textContent === name);
    const plain = !(event.repeat || event.ctrlKey || event.altKey || event.metaKey);
    if (plain && buttons[at]) choose(at, "keyboard", event);
  };
  addEventListener("keydown", onKey, { signal });
  buttons.forEach((button, at) => {
    button.addEventListener("pointerdown", (event) => (pressedOn = event.pointerType), { signal });
    const onClick = (event) => {
      if (event.detail === 0) choose(at, "keyboard", event);
      else if (pressedOn) choose(at, pressedOn, event);
    };
    button.addEventListener("click", onClick, { signal });
  });
}

export async function giveFeedback({ right, odd, same, mate }, outcome) {
  const verdict = outcome === "timed out" ? "Too late. " : { true: "Right. ", false: "Not quite. ", null: "" }[right];
  const truth = {
    triads: `Image ${odd} is the different person.`,
    pairs: same ? "These are the same person." : "These are different people.",
    lists: mate ? `Candidate ${KEYS[mate - 1]} is the same person.` : "None of these is the same person.",
  }[test.kind];
  choices()[(odd ?? mate) - 1]?.classList.add("odd");
  $("prompt").textContent = verdict + truth;
  phase("feedback");
  $("onward").hidden = false;
  $("onward").focus();
  await pressed([$("onward")]);
  $("onward").hidden = true;
}
