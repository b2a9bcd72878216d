// Comparing everyone with everyone can take a while, so the page comes first.
import { load, one } from "./requests.js";

load(one("#duplicates"), "POST", `/gallery/duplicates${location.search}`, { waiting: "Comparing everyone with everyone…" });

// A pair that is settled goes at once, without another pass over the gallery.
document.addEventListener("reply", ({ target: form }) => {
  const { absorbed, done } = form.dataset;
  const note = Object.assign(document.createElement("p"), { className: "notice good", tabIndex: -1, textContent: done });
  form.closest("[data-pair]").replaceWith(note);
  document.querySelectorAll(`[data-subject="${absorbed}"]`).forEach((figure) => figure.closest("[data-pair]").remove());
  note.focus();
});
