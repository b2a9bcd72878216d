// Talking to the server. Only HTML that the server rendered is ever parsed; all else is set as text.

export const one = (selector, within = document) => within.querySelector(selector);
export const all = (selector, within = document) => [...within.querySelectorAll(selector)];

export class Refusal extends Error {
  constructor(message, code) {
    super(message.charAt(0).toUpperCase() + message.slice(1));
    this.code = code;
  }
}

export async function send(method, url, { body, headers, signal } = {}) {
  const csrf = { "X-CSRF-Token": one("meta[name=csrf-token]").content };
  const response = await fetch(url, { method, body, signal, headers: { ...csrf, ...headers } }).catch((error) => {
    throw error.name === "AbortError" ? error : new Refusal("the server did not answer, or the upload was cut off");
  });
  if (response.ok) return response;
  const reply = await response.json().catch(() => ({ message: `the server answered ${response.status}` }));
  throw new Refusal(reply.message, response.status);
}

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const underWay = new WeakMap();

// Shows a waiting state in `target`, then the server's HTML or its refusal. A newer call cancels an older one.
export async function load(target, method, url, { body, waiting } = {}) {
  cancel(target);
  const request = new AbortController();
  underWay.set(target, request);
  if (waiting) target.replaceChildren(element("p", { className: "waiting", role: "status" }, waiting));
  try {
    target.innerHTML = await (await send(method, url, { body, signal: request.signal })).text();
    return true;
  } catch (error) {
    if (error.name !== "AbortError") target.replaceChildren(element("p", { role: "alert" }, error.message));
    return false;
  }
}

export function cancel(target) {
  underWay.get(target)?.abort();
}

// Runs a form's action once at a time, and shows a refusal in the form.
export async function submitting(form, action) {
  if (form.ariaBusy === "true") return;
  const alert = one("[role=alert]", form) ?? form.appendChild(element("p", { role: "alert" }));
  alert.textContent = "";
  form.ariaBusy = "true";
  try {
    await action();
  } catch (error) {
    alert.textContent = error.message;
  } finally {
    form.ariaBusy = "false";
  }
}

// Calls `take` with the files that are chosen, dropped anywhere on the page, or pasted.
export function onFiles(take) {
  const dragging = (state) => document.body.classList.toggle("dragging", state);
  document.addEventListener("change", ({ target }) => {
    if (target.type !== "file" || !target.files.length) return;
    take([...target.files]);
    target.value = "";
  });
  document.addEventListener("paste", ({ clipboardData }) => clipboardData.files.length && take([...clipboardData.files]));
  document.addEventListener("dragleave", () => dragging(false));
  document.addEventListener("dragover", (event) => {
    event.preventDefault();
    dragging(true);
  });
  document.addEventListener("drop", (event) => {
    event.preventDefault();
    dragging(false);
    if (event.dataTransfer.files.length) take([...event.dataTransfer.files]);
  });
}
