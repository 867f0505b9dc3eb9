// Gives the test. The server decides what comes next; this page shows it, times it and reports.

import { examine } from "./examine/sitting.js";
import { $, ask, describe, nameContact, show, showProgress, untilLargeEnough } from "./take/screens.js";
import { call, line, memory, Refused, save, test } from "./take/server.js";
import { buildStage, giveFeedback } from "./take/stage.js";
import { runTrial } from "./take/trial.js";

/** When the person was last known to be there. */
let present = 0;

async function wait(forThem) {
  await forThem;
  [present, line.dropped] = [performance.now(), false];
}

async function takeTest() {
  Object.assign(test, await call("welcome"));
  let { next } = test;
  describe();
  buildStage();
  const unsaved = memory.read()?.report;
  if (test.finished && !unsaved) return show("used");
  if (unsaved) ({ next } = await save(unsaved));
  // By this computer's clock, for a trial whose images went to a page that is gone.
  next.sent = Date.now() - 1000 * (next.sent_s_ago ?? 0);
  if (next.stage !== "done") await untilLargeEnough();
  if (next.stage === "consent") {
    while ((await ask("consent")) !== "agree") await ask("declined");
    ({ next } = await call("consent"));
  }
  if (next.stage === "examination") await examine();
  if (next.stage === "trial") {
    showProgress(next.number);
    const atStart = next.number === 1 - test.practice && !next.claimed;
    await wait(ask(atStart ? "instructions" : next.number === 1 && !next.claimed ? "ready" : "resume"));
  }
  while (next.stage === "trial") {
    const report = await runTrial(next, present);
    present = performance.now();
    const reply = await save(report);
    ({ next } = reply);
    if (report.outcome === "image fault") await wait(ask("fault"));
    else if (reply.feedback) await wait(giveFeedback(reply.feedback, report.outcome));
    if (next.stage !== "trial") break;
    if (next.claimed) throw new Refused(409);
    showProgress(next.number);
    if (next.number === 1) await wait(ask("ready"));
    else if (report.number > 0 && report.outcome === "timed out") await wait(ask("missed"));
    else if (report.number > 0 && report.number % test.break_every === 0) await wait(ask("rest"));
  }
  show("done");
}

// A held key repeats, and would press whichever button came next.
addEventListener("keydown", (event) => event.repeat && ["Enter", " "].includes(event.key) && event.preventDefault());
$("trial").addEventListener("contextmenu", (event) => event.preventDefault());
// Another person's link, pasted into this tab, differs only after the "#".
addEventListener("hashchange", () => location.reload());

takeTest().catch(async (error) => {
  if (error.status === 404) {
    nameContact(error.why.contact);
    return show(error.why.fate ?? "unknown");
  }
  if (error.status !== 409) {
    show("broken");
    throw error;
  }
  await ask("elsewhere");
  location.reload();
});
