// Gives the test. The server decides what comes next; this page shows it, times it and reports.

const SMALLEST = { width: 700, height: 480 };
const FIXATION_MS = 500;
const PATIENCE_MS = 20_000;
const LOADS = 3;

const token = location.hash.slice(1);
const $ = (id) => document.getElementById(id);
const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));
const frame = () => new Promise(requestAnimationFrame);
const tenth = (ms) => Math.max(0, Math.round(ms * 10) / 10);
let test;

// --- The server ---

class Refused extends Error {
  constructor(status) {
    super(`refused with ${status}`);
    this.status = status;
  }
}

/** Every call is harmless to repeat, so this tries until the server has answered. */
async function call(name, body = {}, as = "json") {
  for (let tries = 1; ; tries++) {
    try {
      const reply = await fetch(`/api/${name}`, {
        method: "POST",
        headers: { authorization: `Bearer ${encodeURIComponent(token)}`, "content-type": "application/json" },
        body: JSON.stringify(body),
        // Patience grows, so that large images get through a slow line in the end.
        signal: AbortSignal.timeout(PATIENCE_MS * Math.min(tries, 6)),
      });
      if (reply.status >= 500 || [408, 429].includes(reply.status)) throw new Error("try again");
      const content = reply.ok && (await reply[as]());
      $("offline").hidden = true;
      if (!reply.ok) throw new Refused(reply.status);
      return content;
    } catch (error) {
      if (error instanceof Refused) throw error;
      $("offline").hidden = false;
      await sleep(Math.min(250 * 2 ** tries, 4000) * (0.5 + Math.random()));
    }
  }
}

// --- What survives a reload: how far the open trial has got, and an answer not yet saved ---

const memory = {
  read: () => JSON.parse(localStorage.getItem(test.memory)),
  write: (note) => localStorage.setItem(test.memory, JSON.stringify(note)),
  forget(number) {
    if (this.read()?.number === number) localStorage.removeItem(test.memory);
  },
};

async function save(report) {
  memory.write({ number: report.number, claim: report.claim, stage: "answered", report });
  const reply = await call("answer", report).catch((error) => {
    // A "not found" may come from a proxy whose server is down. Any other refusal is final.
    if (error.status !== 404) memory.forget(report.number);
    throw error;
  });
  memory.forget(report.number);
  return reply;
}

// --- Screens ---

function show(name) {
  if (document.body.dataset.screen === name) return;
  document.body.dataset.screen = name;
  for (const section of document.querySelectorAll("section")) section.hidden = section.id !== name;
  scrollTo(0, 0);
  $(name).querySelector("h1")?.focus();
}

function fill(texts) {
  for (const [name, text] of Object.entries(texts)) {
    for (const each of document.querySelectorAll(`[data-text="${name}"]`)) each.textContent = text;
  }
}

/** Resolves with the value of the button pressed. Enter or Space presses an only button. */
function pressed(buttons) {
  const until = new AbortController();
  const options = { signal: until.signal };
  return new Promise((resolve) => {
    for (const button of buttons) {
      // The second half of a double click belongs to the screen before.
      button.addEventListener("click", (event) => event.detail < 2 && resolve(button.value), options);
    }
    const onKey = (event) => {
      if (event.repeat || buttons.length > 1 || !["Enter", " "].includes(event.key)) return;
      event.preventDefault();
      resolve(buttons[0].value);
    };
    addEventListener("keydown", onKey, options);
  }).finally(() => until.abort());
}

function ask(name) {
  show(name);
  return pressed($(name).querySelectorAll("button"));
}

async function untilLargeEnough() {
  while (innerWidth < SMALLEST.width || innerHeight < SMALLEST.height) {
    show("small");
    await new Promise((resolve) => addEventListener("resize", resolve, { once: true }));
  }
}

function describe() {
  const seconds = (n) => `${n} second${n === 1 ? "" : "s"}`;
  const most = test.adaptive ? "at most " : "";
  const limit = test.answer_limit;
  document.title = `${test.title} · facegauge`;
  fill({
    title: test.title,
    person: test.person,
    consent: test.consent,
    instructions: test.instructions,
    begin: test.practice ? "Start the practice" : "Start the test",
    timing:
      `The images stay for ${test.early_finish ? "up to " : ""}${seconds(test.exposure)}. ` +
      (limit ? `After that you have ${seconds(limit)} to answer.` : "You can still answer after they have gone, and take as long as you like."),
    keys: test.scale
      ? `To answer, click or tap a button, or press its number, 1 to ${test.scale.length}. Your first answer stands.`
      : "To answer, click or tap the image's place, or press 1, 2 or 3. Your first answer stands.",
    extent:
      `The test has ${most}${test.length} item${test.length === 1 ? "" : "s"}` +
      (test.practice ? `, after ${test.practice} for practice.` : "."),
  });
  const applies = { triads: !test.scale, pairs: test.scale, instructions: test.instructions };
  for (const each of document.querySelectorAll("[data-if]")) each.hidden = !applies[each.dataset.if];
}

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function buildStage() {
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

function showProgress(number) {
  // An adaptive test replaces items lost to faults, so the number can pass the length.
  const [at, of] = number > 0 ? [Math.min(number, test.length), test.length] : [number + test.practice, test.practice];
  fill({ next: number > 0 ? `Item ${at} of ${test.adaptive ? "at most " : ""}${of}` : `Practice ${at} of ${of}` });
  for (const bar of document.querySelectorAll("progress")) Object.assign(bar, { max: of, value: at - 1 });
}

// --- One trial ---

const phase = (name) => ($("trial").dataset.phase = name);
const canvases = () => [...$("pictures").querySelectorAll("canvas")];
const choices = () => [...$(test.scale ? "scale" : "pictures").children];

function clearStage() {
  phase("waiting");
  for (const canvas of canvases()) canvas.width = 1;
  for (const each of $("trial").querySelectorAll(".chosen, .odd")) each.classList.remove("chosen", "odd");
  document.activeElement.blur();
  $("prompt").textContent = test.scale ? "Same person, or different people?" : "Which one is a different person?";
}

/** Fetch, decode and draw all of the images, still unseen. False if they will not decode. */
async function load(mine) {
  for (let tries = 0; tries < LOADS; tries++) {
    const bytes = await call("look", mine, "arrayBuffer");
    const size = bytes.byteLength / test.images;
    const decode = (_, at) => createImageBitmap(new Blob([bytes.slice(at * size, (at + 1) * size)]));
    const bitmaps = await Promise.all(canvases().map(decode)).catch(() => null);
    if (!bitmaps) continue;
    $("trial").style.setProperty("--shape", bitmaps[0].width / bitmaps[0].height);
    canvases().forEach((canvas, at) => {
      const bitmap = bitmaps[at];
      Object.assign(canvas, { width: bitmap.width, height: bitmap.height });
      canvas.getContext("2d").drawImage(bitmap, 0, 0);
      bitmap.close();
    });
    return true;
  }
  return false;
}

/** Calls `chosen` for the first fresh press of a key, or the first click or tap. */
function listen(chosen, signal) {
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

/**
 * Show the images for the set time, counted in screen frames, or until `cutShort()`.
 * The clock stops while the tab is hidden. Returns how long they were up.
 */
async function expose(onset, cutShort) {
  const until = new AbortController();
  let [last, shown, frameMs, hiddenAt] = [onset, 0, 1000 / 60, null];
  const onHide = () => (hiddenAt ??= document.hidden ? performance.now() : null);
  document.addEventListener("visibilitychange", onHide, { signal: until.signal });
  phase("showing");
  // Stop on the frame nearest the set time, which may be a little before it.
  while (shown < test.exposure * 1000 - frameMs / 2 && !cutShort()) {
    const now = await frame();
    shown += Math.max(0, (hiddenAt ?? now) - last);
    if (hiddenAt === null) frameMs = Math.min(frameMs, now - last);
    [last, hiddenAt] = [now, null];
  }
  phase("asking");
  until.abort();
  return shown;
}

/** Run the trial from its first frame to its outcome. `note` is what a reload would find. */
async function observe(mine, note) {
  const until = new AbortController();
  const firstLook = note.stage !== "seen";
  const onset = firstLook ? await frame() : note.onset - performance.timeOrigin;
  if (firstLook) {
    // Another tab shares this browser's memory, and may have shown the images meanwhile.
    const latest = memory.read();
    if (latest?.number !== mine.number || latest.stage !== "loading") throw new Refused(409);
    const seen = { tab_hidden: false, image_px: canvases()[0].clientWidth };
    note = { ...mine, stage: "shown", onset: performance.timeOrigin + onset, seen };
    memory.write(note);
  }
  const { seen } = note;
  let answer = null;
  const report = () => ({ ...mine, ...seen, outcome: answer ? "answered" : "timed out", ...answer });
  const answered = new Promise((resolve) => {
    listen((choice, device, at) => {
      answer = { choice, device, response_ms: tenth(at - onset) };
      // A triad stays up after its answer, and a reload meanwhile must not lose that answer.
      const exposure_ms = seen.exposure_ms ?? null;
      memory.write({ ...mine, stage: "answered", report: { ...report(), exposure_ms } });
      resolve();
    }, until.signal);
  });
  document.addEventListener("visibilitychange", () => (seen.tab_hidden = true), { signal: until.signal });
  if (firstLook) {
    seen.exposure_ms = tenth(await expose(onset, () => answer && test.early_finish));
    note.offset = Date.now();
    if (!answer) memory.write({ ...note, stage: "seen" });
  }
  phase("asking");
  if (mine.number > 0) for (const canvas of canvases()) canvas.width = 1;
  const deadline = test.answer_limit && sleep(note.offset + test.answer_limit * 1000 - Date.now());
  await Promise.race(deadline ? [answered, deadline] : [answered]);
  until.abort();
  return report();
}

async function runTrial({ number, claimed }) {
  const random = crypto.getRandomValues(new Uint8Array(16));
  const fresh = Array.from(random, (byte) => byte.toString(16).padStart(2, "0")).join("");
  const kept = memory.read();
  const note = kept?.number === number ? kept : { number, claim: fresh, stage: "loading" };
  const mine = { number, claim: note.claim };
  if (note.stage === "answered") return note.report;
  if (note.stage === "shown" || (claimed && note !== kept)) return { ...mine, outcome: "interrupted" };
  clearStage();
  show("trial");
  if (note.stage === "loading") {
    memory.write(note);
    const loading = load(mine).catch((error) => {
      // Another device has these images, so a reload must not ask for them again.
      if (memory.read()?.stage === "loading") memory.forget(number);
      throw error;
    });
    const [loaded] = await Promise.all([loading, sleep(FIXATION_MS)]);
    if (!loaded) return { ...mine, outcome: "image fault" };
  } else {
    $("prompt").textContent = `You saw these before the page closed. ${$("prompt").textContent}`;
  }
  return observe(mine, note);
}

async function giveFeedback({ right, odd, same }, outcome) {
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

// --- The whole sitting ---

async function takeTest() {
  test = await call("welcome");
  let { next } = test;
  describe();
  buildStage();
  const unsaved = memory.read()?.report;
  if (unsaved) ({ next } = await save(unsaved));
  if (next.stage !== "done") await untilLargeEnough();
  if (next.stage === "consent") {
    while ((await ask("consent")) !== "agree") await ask("declined");
    ({ next } = await call("consent"));
  }
  if (next.stage === "trial") {
    showProgress(next.number);
    const atStart = next.number === 1 - test.practice && !next.claimed;
    await ask(atStart ? "instructions" : next.number === 1 && !next.claimed ? "ready" : "resume");
  }
  while (next.stage === "trial") {
    await untilLargeEnough();
    const report = await runTrial(next);
    const reply = await save(report);
    ({ next } = reply);
    if (["interrupted", "image fault"].includes(report.outcome)) await ask("fault");
    else if (reply.feedback) await giveFeedback(reply.feedback, report.outcome);
    if (next.stage !== "trial") break;
    if (next.claimed) throw new Refused(409);
    showProgress(next.number);
    if (next.number === 1) await ask("ready");
    else if (report.number > 0 && report.number % test.break_every === 0) await ask("rest");
  }
  show("done");
}

// A held key repeats, and would press whichever button came next.
addEventListener("keydown", (event) => event.repeat && ["Enter", " "].includes(event.key) && event.preventDefault());
$("trial").addEventListener("contextmenu", (event) => event.preventDefault());
// Another person's link, pasted into this tab, differs only after the "#".
addEventListener("hashchange", () => location.reload());

takeTest().catch(async (error) => {
  if (error.status === 404) return show("dead");
  if (error.status !== 409) {
    show("broken");
    throw error;
  }
  await ask("elsewhere");
  location.reload();
});
