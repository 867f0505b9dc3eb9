// Talks to the server, and keeps what has not reached it yet.

const PATIENCE_MS = 20_000;

const token = location.hash.slice(1);
/** How the test is given. Filled in from the server's welcome. */
export const test = {};
export const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));

export class Refused extends Error {
  constructor(status, why = {}) {
    super(`refused with ${status}`);
    Object.assign(this, { status, why });
  }
}

/** Set when a call had to be repeated, so that the test then waits for the person. */
export const line = { dropped: false };

function showOffline(status) {
  const banner = document.getElementById("offline");
  banner.hidden = status === null;
  for (const each of banner.children) each.hidden = (each.dataset.ifStatus === "507") !== (status === 507);
}

/** Every call is harmless to repeat, so this tries until the server has answered. */
export async function call(name, body = {}, as = "json") {
  for (let tries = 1; ; tries++) {
    let status = 0;
    try {
      const reply = await fetch(`api/${name}`, {
        method: "POST",
        headers: { authorization: `Bearer ${encodeURIComponent(token)}`, "content-type": "application/json" },
        body: JSON.stringify(body),
        // Patience grows, so that large images get through a slow line in the end.
        signal: AbortSignal.timeout(PATIENCE_MS * Math.min(tries, 6)),
        // So that an answer is still sent if the tab closes now.
        keepalive: ["answer", "revise"].includes(name),
      });
      ({ status } = reply);
      if (status >= 500 || [408, 429].includes(status)) throw new Error("try again");
      // A "not found" that is not ours, and so not JSON, comes from a proxy whose server is down.
      const content = reply.ok ? await reply[as]() : status === 404 ? await reply.json() : {};
      showOffline(null);
      if (!reply.ok) throw new Refused(status, content);
      return content;
    } catch (error) {
      if (error instanceof Refused) throw error;
      line.dropped = true;
      showOffline(status);
      await sleep(Math.min(250 * 2 ** tries, 4000) * (0.5 + Math.random()));
    }
  }
}

/** What survives a reload: how far the open trial has got, and an answer not yet saved. */
export const memory = {
  read: () => JSON.parse(localStorage.getItem(test.memory)),
  write: (note) => localStorage.setItem(test.memory, JSON.stringify(note)),
  forget(number) {
    if (this.read()?.number === number) localStorage.removeItem(test.memory);
  },
};

export async function save(report) {
  memory.write({ number: report.number, claim: report.claim, stage: "answered", report });
  const reply = await call("answer", report).catch((error) => {
    // It can still be sent on a new link. Any other refusal is final.
    if (error.status !== 404) memory.forget(report.number);
    throw error;
  });
  memory.forget(report.number);
  return reply;
}
