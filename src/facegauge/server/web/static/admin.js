// The administrator's pages work without this. It keeps what was typed when a form is refused
// or a login has ended, stops a form from being sent twice, and keeps progress up to date.

const REFRESH_MS = 10_000;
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

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.method !== "post") return;
  event.preventDefault();
  if (form.dataset.confirm && !confirm(form.dataset.confirm)) return;
  const button = form.querySelector("button");
  const label = button.textContent;
  form.querySelector(".problem")?.remove();
  button.disabled = true;
  button.textContent = button.dataset.busy ?? label;
  let problem;
  try {
    if (form.elements.csrf) form.elements.csrf.value = await formToken();
    const reply = await fetch(form.action, { method: "POST", body: new FormData(form) });
    if (reply.redirected) return location.assign(reply.url);
    const page = await parse(reply);
    if (reply.ok) return replaceMain(page);
    problem = page.querySelector(".problem")?.textContent ?? page.body.textContent;
  } catch (error) {
    problem = error === NOT_SENT ? NOT_SENT : "The server could not be reached. Check that it is running, and try again.";
  }
  const alert = document.createElement("p");
  Object.assign(alert, { className: "caution problem", role: "alert", textContent: problem });
  button.before(alert);
  Object.assign(button, { disabled: false, textContent: label });
});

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
