// One trial: load its images, show them for the set time, and say what happened.

import { $, show } from "./screens.js";
import { call, memory, Refused, sleep, test } from "./server.js";
import { canvases, clearStage, listen, phase } from "./stage.js";

const FIXATION_MS = 500;
const LOADS = 3;

const frame = () => new Promise(requestAnimationFrame);
const tenth = (ms) => Math.max(0, Math.round(ms * 10) / 10);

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

export async function runTrial({ number, claimed }) {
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
