// Shows a new token once.
import { one } from "./requests.js";

document.addEventListener("reply", ({ detail: made, target: form }) => {
  const dialog = one("#made");
  one("h2", dialog).textContent = `Token for ${made.name}`;
  one("[name=link]", dialog).value = `${location.origin}/#token=${made.token}`;
  one("[name=token]", dialog).value = made.token;
  form.reset();
  dialog.onclose = () => location.reload();
  dialog.showModal();
});
one("#made").addEventListener("focusin", ({ target }) => target.select?.());
