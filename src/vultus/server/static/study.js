// One rater's trials, answered with the keys 1 to 5.
import { all, load, one, send, submitting } from "./requests.js";

const trial = one("#trial");
const { study } = trial.dataset;
let shownAt = performance.now();

document.addEventListener("keydown", ({ key, repeat, ctrlKey, metaKey, altKey }) => {
  if (!(repeat || ctrlKey || metaKey || altKey)) all(".answers button", trial)[Number(key) - 1]?.click();
});

trial.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.dataset.api) return;
  event.preventDefault();
  const body = new URLSearchParams(new FormData(form, event.submitter));
  body.set("seconds", ((performance.now() - shownAt) / 1000).toFixed(2));
  submitting(form, async () => {
    // A conflict means that another tab, or an erasure, has moved the study on.
    const reply = await send("POST", `/api/studies/${study}/answers`, { body }).then(
      (response) => response.json(),
      (error) => (error.code === 409 ? { accepted: true } : Promise.reject(error)),
    );
    if (!reply.accepted) throw new Error("Look again: one face is sharp and well lit, and the other is not.");
    if (await load(trial, "GET", `/studies/${study}/trial`)) one("h2", trial).focus({ preventScroll: true });
    shownAt = performance.now();
  });
});
