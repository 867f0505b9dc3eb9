// Gives the test. The server decides what comes next; this page shows it, times it and reports.

import { $, ask, describe, show, showProgress, untilLargeEnough } from "./take/screens.js";
import { call, memory, Refused, save, test } from "./take/server.js";
import { buildStage, giveFeedback } from "./take/stage.js";
import { runTrial } from "./take/trial.js";

async function takeTest() {
  Object.assign(test, await call("welcome"));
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
