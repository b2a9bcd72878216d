// What every page does: signing in, and sending forms to the REST API.
import { all, one, send, submitting } from "./requests.js";

async function signIn(token) {
  await send("POST", "/api/session", { headers: { Authorization: `Bearer ${token.trim().replace(/[^!-~]/g, "?")}` } });
  location.reload();
}

// A sign-in link holds its token in the fragment, which reaches no server's or proxy's log.
function followLink() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!token) return;
  history.replaceState(null, "", location.pathname);
  submitting(one("#sign-in") ?? one("#sign-out"), () => signIn(token));
}
followLink();
addEventListener("hashchange", followLink);

function confirmed(question, verb) {
  const dialog = one("#confirm");
  one("p", dialog).textContent = question;
  one("[value=yes]", dialog).textContent = verb;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((answer) => (dialog.onclose = () => answer(dialog.returnValue === "yes")));
}

// <form data-api="METHOD /api/…"> then reloads, goes to data-then, or with data-then="" leaves the reply to the page.
document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.id === "sign-in") {
    event.preventDefault();
    return submitting(form, () => signIn(form.elements.token.value));
  }
  const { api, confirm, then } = form.dataset;
  if (!api) return;
  event.preventDefault();
  const body = new URLSearchParams(new FormData(form, event.submitter));
  if (confirm && !(await confirmed(confirm, event.submitter.textContent))) return;
  await submitting(form, async () => {
    const response = await send(...api.split(" "), { body });
    if (then === undefined) location.reload();
    else if (then) location.assign(then);
    else form.dispatchEvent(new CustomEvent("reply", { detail: response.status === 204 ? null : await response.json(), bubbles: true }));
  });
});

document.addEventListener("click", ({ target }) => target.closest("[data-close]")?.closest("dialog").close());

for (const time of all("time")) {
  time.textContent = new Date(time.dateTime).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
}
