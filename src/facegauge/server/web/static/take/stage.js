// What a trial looks like, and how it is answered.

import { $, pressed } from "./screens.js";
import { test } from "./server.js";

export const phase = (name) => ($("trial").dataset.phase = name);
export const canvases = () => [...$("pictures").querySelectorAll("canvas")];
const choices = () => [...$(test.scale ? "scale" : "pictures").children];

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function buildStage() {
  const key = (at) => element("kbd", {}, at + 1);
  const pictures = Array.from({ length: test.images }, (_, at) => {
    const framed = element("span", { className: "frame" }, element("canvas"));
    const ariaLabel = `Image ${at + 1}`;
    return test.scale
      ? element("div", { role: "img", ariaLabel }, framed)
      : element("button", { ariaLabel }, framed, key(at));
  });
  $("pictures").replaceChildren(...pictures);
  $("trial").classList.toggle("pairs", Boolean(test.scale));
  $("scale").replaceChildren(...(test.scale ?? []).map((text, at) => element("button", {}, key(at), text)));
}

export function clearStage() {
  phase("waiting");
  for (const canvas of canvases()) canvas.width = 1;
  for (const each of $("trial").querySelectorAll(".chosen, .odd")) each.classList.remove("chosen", "odd");
  document.activeElement.blur();
  $("prompt").textContent = test.scale ? "Same person, or different people?" : "Which one is a different person?";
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
    const at = Number(/^(?:Digit|Numpad)(\d)$/.exec(event.code)?.[1] ?? event.key) - 1;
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

export async function giveFeedback({ right, odd, same }, outcome) {
  const verdict = outcome === "timed out" ? "Too late. " : { true: "Right. ", false: "Not quite. ", null: "" }[right];
  const truth = odd ? `Image ${odd} is the different person.` : same ? "These are the same person." : "These are different people.";
  if (odd) choices()[odd - 1].classList.add("odd");
  $("prompt").textContent = verdict + truth;
  phase("feedback");
  $("onward").hidden = false;
  $("onward").focus();
  await pressed([$("onward")]);
  $("onward").hidden = true;
}
