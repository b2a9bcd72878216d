// Two faces side by side. The crops are aligned on the face, so one zoom and one shift serve both.
import { all, element, one, send } from "./requests.js";

const dialog = one("#compare");
const panes = one(".panes", dialog);
const sides = all(".side", dialog).map((side) => ({ side, image: one(".pane img", side), source: null, turn: 0 }));
const zoom = one("[name=zoom]", dialog);
const corrected = one("[name=corrected]", dialog);
const STEPS = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
// From the middle, as shares of a pane.
let shift = [0, 0];
let shown = null;

function look(scale, [x, y] = shift) {
  zoom.value = scale;
  const reach = (1 - 1 / zoom.value) / 2;
  shift = [x, y].map((share) => Math.min(reach, Math.max(-reach, share)));
  for (const { image } of sides) {
    image.style.transform = `scale(${zoom.value}) translate(${100 * shift[0]}%, ${100 * shift[1]}%)`;
  }
}

async function correctedView(source) {
  const picture = element("img", { src: source });
  await picture.decode();
  const canvas = new OffscreenCanvas(picture.naturalWidth, picture.naturalHeight);
  canvas.getContext("2d").drawImage(picture, 0, 0);
  const body = new FormData();
  body.append("file", await canvas.convertToBlob(), "this picture");
  return URL.createObjectURL(await (await send("POST", "/corrected", { body })).blob());
}

async function draw(state) {
  const turn = ++state.turn;
  let [source, remark] = [state.source, ""];
  if (corrected.checked) {
    try {
      [source, remark] = [await correctedView(source), "Rendered from a 3D model; not a photograph."];
    } catch (error) {
      remark = `Shown as it is. ${error.message}.`;
    }
  }
  if (turn !== state.turn) return;
  URL.revokeObjectURL(state.image.src);
  state.image.src = source;
  one(".remark", state.side).textContent = remark;
}

function offer(state, sources) {
  const buttons = sources.map((source, index) => {
    const picture = element("img", { className: "portrait", src: source, alt: `Picture ${index + 1}` });
    const button = element("button", { type: "button", ariaPressed: source === state.source }, picture);
    button.onclick = () => {
      state.source = source;
      buttons.forEach((other) => (other.ariaPressed = other === button));
      draw(state);
    };
    return button;
  });
  one(".strip", state.side).replaceChildren(...(buttons.length > 1 ? buttons : []));
}

async function show(item) {
  shown = item;
  const siblings = all("[data-pair]", item.closest("[data-pairs]"));
  for (const [name, step] of [["previous", -1], ["next", 1]]) {
    const [button, other] = [one(`[name=${name}]`, dialog), siblings[siblings.indexOf(item) + step]];
    button.disabled = !other;
    button.onclick = () => show(other);
  }
  one("h2", dialog).textContent = item.dataset.pair;
  one(".meaning", dialog).textContent = one(".meaning", item).textContent;
  const probes = all("[data-probe]", item.closest("[data-pairs]")).map((image) => image.src);
  await Promise.all(
    all(".pair figure", item).map(async (figure, index) => {
      const state = sides[index];
      const { subject, face } = figure.dataset;
      state.source = one("img", figure).src;
      one("h3", state.side).textContent = one("figcaption", figure).textContent;
      offer(state, subject ? [] : probes);
      draw(state);
      if (!subject) return;
      const faces = await send("GET", `/api/faces?subject_id=${subject}`).then((reply) => reply.json(), () => []);
      const others = faces.filter(({ id }) => String(id) !== face).map(({ id }) => `/api/faces/${id}/crop`);
      if (shown === item) offer(state, [state.source, ...others]);
    }),
  );
}

document.addEventListener("click", ({ target }) => {
  if (!target.closest("[data-compare]")) return;
  show(target.closest("[data-pair]"));
  look(1);
  dialog.showModal();
  panes.focus();
});
zoom.oninput = () => look(zoom.value);
corrected.onchange = () => sides.forEach(draw);
panes.onkeydown = (event) => {
  if (event.key in STEPS) look(zoom.value, shift.map((share, axis) => share + (0.1 * STEPS[event.key][axis]) / zoom.value));
  else if ("+=-".includes(event.key)) look(zoom.value * (event.key === "-" ? 0.8 : 1.25));
  else return;
  event.preventDefault();
};
for (const pane of all(".pane", dialog)) {
  pane.onpointerdown = ({ pointerId }) => pane.setPointerCapture(pointerId);
  pane.onpointermove = ({ pointerId, movementX, movementY }) => {
    if (!pane.hasPointerCapture(pointerId)) return;
    const moved = [movementX / pane.clientWidth, movementY / pane.clientHeight];
    look(zoom.value, shift.map((share, axis) => share + moved[axis] / zoom.value));
  };
  pane.onwheel = (event) => {
    event.preventDefault();
    // The point under the pointer stays where it is.
    const box = pane.getBoundingClientRect();
    const pointer = [(event.clientX - box.left) / box.width - 0.5, (event.clientY - box.top) / box.height - 0.5];
    const before = Number(zoom.value);
    zoom.value = before * Math.exp(-event.deltaY / 400);
    look(zoom.value, shift.map((share, axis) => share + pointer[axis] * (1 / zoom.value - 1 / before)));
  };
}
