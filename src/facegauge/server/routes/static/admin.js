// The administrator's pages work without this. It keeps what was typed when a form is refused
// or a login has ended, stops a form from being sent twice, takes dropped files, and keeps
// progress up to date.

const [REFRESH_MS, RETRY_MS, SHORT_JOB_MS] = [10_000, 400, 1000];
const NOT_SENT = "Nothing was sent, because you are not logged in.";

const parse = async (reply) => new DOMParser().parseFromString(await reply.text(), "text/html");

/** The token that this login's forms carry. If the login has ended, asks for the password first. */
async function formToken() {
  const dialog = document.getElementById("again");
  const [form, caution] = [dialog.querySelector("form"), dialog.querySelector(".caution")];
  for (;;) {
    const reply = await fetch("/admin/token");
    if (!reply.redirected) return reply.text();
    dialog.returnValue = "";
    dialog.showModal();
    await new Promise((resolve) => dialog.addEventListener("close", resolve, { once: true }));
    if (!dialog.returnValue) throw NOT_SENT;
    const login = await fetch("/admin/login", { method: "POST", body: new URLSearchParams(new FormData(form)) });
    form.reset();
    caution.hidden = login.ok;
    caution.textContent = (await parse(login)).querySelector(".problem")?.textContent;
  }
}

/** fetch cannot tell how far an upload has got. */
function send(address, body, onProgress) {
  return new Promise((resolve, reject) => {
    const request = Object.assign(new XMLHttpRequest(), { onload: () => resolve(request), onerror: reject });
    request.upload.onprogress = ({ loaded, total }) => total > 5e6 && loaded < total && onProgress(loaded / total);
    request.open("POST", address);
    request.send(body);
  });
}

const megabytes = (bytes) => `${Math.round(bytes / 2 ** 20).toLocaleString("en")} MB`;

/** Refused here, so that nobody waits for an upload that cannot be taken. */
function oversize(form) {
  let sum = 0;
  for (const field of form.querySelectorAll("[type=file]")) {
    for (const file of field.files) {
      sum += file.size;
      if (file.size > form.dataset.largest) return [`${file.name} is over the limit of ${megabytes(form.dataset.largest)} for one file.`, [field.name]];
      if (sum > form.dataset.total) return [`These files are over the limit of ${megabytes(form.dataset.total)} in all.`, [field.name]];
    }
  }
}

/** Beside the first field that it is about, by name or by its file's name; or else by the button. */
function showProblem(form, button, text, about = []) {
  const fields = [...form.elements];
  const matching = (name) => fields.find((field) => name && (field.name === name || [...(field.files ?? [])].some((file) => file.name === name)));
  const field = about.map(matching).find(Boolean);
  const alert = Object.assign(document.createElement("p"), { className: "caution problem", role: "alert", textContent: text, tabIndex: -1 });
  if (field) (field.matches("fieldset") ? field : field.closest(".field") ?? field).after(alert);
  else (button.closest(".row") ?? button).before(alert);
  if (field?.closest(".field")) field.closest(".field").append(alert);
  alert.closest("details")?.setAttribute("open", "");
  alert.focus();
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.getAttribute("method") !== "post") return;
  event.preventDefault();
  const button = event.submitter ?? form.querySelector("button");
  const question = button.dataset.confirm ?? form.dataset.confirm;
  if (question && !confirm(question)) return;
  const [label, address] = [button.textContent, new URL(form.getAttribute("action"), location.href).href];
  form.querySelector(".problem")?.remove();
  let problem = oversize(form);
  if (problem) return showProblem(form, button, ...problem);
  const body = new FormData(form, button);
  button.disabled = true;
  button.textContent = button.dataset.busy ?? label;
  try {
    if (body.has("csrf")) body.set("csrf", await formToken());
    const reply = await send(address, body, (share) => (button.textContent = `Uploading: ${Math.floor(100 * share)}%`));
    const page = new DOMParser().parseFromString(reply.responseText, "text/html");
    const panel = page.querySelector("[data-progress]");
    if (panel) await waitIfShort(panel, button);
    // Links and new passwords are shown only in the reply itself.
    if (reply.status < 400) return reply.getResponseHeader("x-shown-once") ? replaceMain(page) : goTo(reply.responseURL);
    const said = page.querySelector(".problem");
    problem = [said?.textContent ?? page.body.textContent, JSON.parse(said?.dataset.about ?? "[]")];
  } catch (error) {
    problem = [error === NOT_SENT ? NOT_SENT : "The server could not be reached. Check that it is running, and try again."];
  }
  Object.assign(button, { disabled: false, textContent: label });
  showProblem(form, button, ...problem);
});

const goTo = (address) => (address === location.href.split("#")[0] ? location.reload() : location.assign(address));

function replaceMain(page) {
  document.querySelector("main").replaceWith(page.querySelector("main"));
  document.title = page.title;
  history.replaceState(null, "", location.pathname);
  scrollTo(0, 0);
  Object.assign(document.querySelector("h1"), { tabIndex: -1 }).focus();
}

document.addEventListener("click", async ({ target }) => {
  if (!target.matches("[data-copy]")) return;
  const field = target.previousElementSibling;
  field.select();
  // Without TLS there is no clipboard, and the link is left selected for Ctrl+C.
  await navigator.clipboard?.writeText(field.value);
  target.textContent = navigator.clipboard ? "Copied" : "Ctrl+C";
});

setInterval(async () => {
  const parts = document.querySelectorAll("[data-live]");
  if (document.hidden || !parts.length) return;
  const reply = await fetch(location.href).catch(() => null);
  if (!reply?.ok || reply.redirected) return;
  (await parse(reply)).querySelectorAll("[data-live]").forEach((fresh, at) => {
    const old = parts[at];
    if (old && !old.contains(document.activeElement) && !old.isEqualNode(fresh)) old.replaceWith(fresh);
  });
}, REFRESH_MS);

/** The job's state, as soon as it ends or else in a moment. Null if the server cannot be reached. */
async function progressOf(panel) {
  const reply = await fetch(`${panel.dataset.progress}?wait=1`).catch(() => null);
  if (!reply || reply.status >= 500) return null;
  return reply.ok && !reply.redirected ? reply.json().catch(() => null) : {};
}

const isInHand = (job) => ["waiting", "running"].includes(job?.state);

/** Most jobs end within a second. To open their progress page would only delay the result. */
async function waitIfShort(panel, button) {
  button.textContent = "Working…";
  const until = performance.now() + SHORT_JOB_MS;
  while (performance.now() < until) {
    if (!isInHand(await progressOf(panel))) return;
  }
}

async function followProgress(panel) {
  const [words, bar] = [panel.querySelector("[role=status]"), panel.querySelector("progress")];
  for (;;) {
    const job = await progressOf(panel);
    if (!job) {
      words.textContent = "The server cannot be reached. The work begins again when it is back.";
      await new Promise((wake) => setTimeout(wake, RETRY_MS));
      continue;
    }
    if (!isInHand(job)) return location.reload();
    if (job.state === "running") words.textContent = `${job.task ?? "Working"}…`;
    if (job.total) Object.assign(bar, { max: job.total, value: job.done });
  }
}

/** Suggests the chosen table's own groups and occasions. */
async function suggest(list) {
  const form = list.closest("form");
  const chosen = form.elements[list.dataset.labelsOf]?.value;
  const labels = chosen ? (await (await fetch(`/admin/labels/${chosen}`)).json())[list.id] ?? [] : [];
  list.replaceChildren(...labels.map((label) => new Option(label, label)));
}

document.addEventListener("change", ({ target }) => {
  // A file is either chosen or uploaded, and the form shows which.
  const other = target.closest(".source")?.querySelector(target.type === "file" ? "select" : "[type=file]");
  if (other && target.value && target.type !== "checkbox") other.value = "";
  if (target.closest(".source")) document.querySelectorAll("[data-labels-of]").forEach(suggest);
});

for (const zone of document.querySelectorAll(".drop")) {
  for (const name of ["dragover", "dragleave", "drop"]) {
    zone.addEventListener(name, (event) => {
      event.preventDefault();
      zone.classList.toggle("over", name === "dragover");
      if (name !== "drop" || !event.dataTransfer.files.length) return;
      zone.querySelector("[type=file]").files = event.dataTransfer.files;
      zone.requestSubmit();
    });
  }
}

// After the "#", the link's secret reaches no proxy's log.
for (const field of document.querySelectorAll("[data-from-link]")) field.value = location.hash.slice(1);
document.querySelectorAll("[data-progress]").forEach(followProgress);
document.querySelectorAll("[data-labels-of]").forEach(suggest);
document.querySelector("main .problem[tabindex]")?.focus();
