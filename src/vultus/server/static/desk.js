// The enrolment desk: one photo at a time, from a file or the camera.
import { cancel, element, load, onFiles, one, send, submitting } from "./requests.js";

const shot = one("#shot");
const report = one("#report");
const camera = one("#camera");
const video = one("video", camera);
const problem = one("#camera-problem");
const blank = { shot: shot.innerHTML, report: report.innerHTML };
let photo = null;
let face = "auto";

function withPhoto(body = new FormData()) {
  body.append("file", photo);
  body.append("face", face);
  return body;
}

function clear() {
  video.srcObject?.getTracks().forEach((track) => track.stop());
  video.srcObject = null;
  cancel(report);
  [shot.innerHTML, report.innerHTML, problem.textContent] = [blank.shot, blank.report, ""];
  filming(false);
}

function filming(state) {
  camera.hidden = one("#take").hidden = one("#stop").hidden = !state;
  shot.hidden = one("#start").hidden = state;
}

async function check(file, chosen = "auto") {
  clear();
  [photo, face] = [file, chosen];
  if (!(await load(report, "POST", "/desk/check", { body: withPhoto(), waiting: "Checking the photo…" }))) return;
  const picture = one(".stage", report);
  if (picture) shot.replaceChildren(picture);
  one("h2", report).focus();
}

onFiles(([file]) => check(file));
one("#stop").onclick = clear;
one("#start").onclick = async () => {
  clear();
  try {
    video.srcObject = await navigator.mediaDevices.getUserMedia({ video: { width: { ideal: 1920 }, height: { ideal: 1440 } } });
    await video.play();
    filming(true);
    one("#take").focus();
  } catch (error) {
    problem.textContent = isSecureContext
      ? `The camera could not be started (${error.message}). Allow it in the browser, or choose a file.`
      : "Browsers offer the camera only on localhost or over HTTPS.";
  }
};
// Only the viewfinder is mirrored, never the photo.
one("#take").onclick = () => {
  const canvas = element("canvas", { width: video.videoWidth, height: video.videoHeight });
  canvas.getContext("2d").drawImage(video, 0, 0);
  const name = `camera-${new Date().toISOString().slice(0, 19).replaceAll(":", "")}.jpg`;
  canvas.toBlob((blob) => check(new File([blob], name, { type: blob.type })), "image/jpeg", 0.95);
};

report.addEventListener("click", ({ target }) => {
  const button = target.closest("button")?.dataset ?? {};
  if (button.face) check(photo, button.face);
  if (button.next) clear();
});
// An answer about one name must not stay under another.
report.addEventListener("input", () => one("#outcome").replaceChildren());
report.addEventListener("submit", (event) => {
  event.preventDefault();
  const body = withPhoto(new FormData(event.target, event.submitter));
  submitting(event.target, async () => {
    const outcome = one("#outcome");
    outcome.innerHTML = await (await send("POST", event.submitter.formAction, { body })).text();
    one("h2", outcome).focus();
  });
});
