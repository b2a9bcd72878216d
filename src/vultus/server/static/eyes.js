// Placing two eyes by pointer or by keyboard.
import { all, element, one } from "./requests.js";

const dialog = one("#eyes");
const stage = one(".stage", dialog);
const cursor = one(".cursor", dialog);
const STEPS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const PROMPTS = [
  "Mark the person’s right eye: the one on your left in an upright face.",
  "Now mark their other eye.",
  "Both eyes are marked. Mark again to start over.",
];
// As shares of the photo's width and height.
let points = [];
let at = [0.5, 0.5];

function put(mark, [x, y]) {
  Object.assign(mark.style, { left: `${100 * x}%`, top: `${100 * y}%` });
  return mark;
}

function draw() {
  all(".placed", stage).forEach((mark) => mark.remove());
  stage.append(...points.map((point) => put(element("span", { className: "mark placed" }), point)));
  put(cursor, at);
  one("[role=status]", dialog).textContent = PROMPTS[points.length];
  one("[value=use]", dialog).disabled = points.length < 2;
}

function mark(point) {
  at = point;
  points = points.length < 2 ? [...points, point] : [point];
  draw();
}

stage.onclick = ({ clientX, clientY }) => {
  const box = stage.getBoundingClientRect();
  mark([(clientX - box.left) / box.width, (clientY - box.top) / box.height]);
};
stage.onkeydown = (event) => {
  if (event.key in STEPS) {
    const step = event.shiftKey ? 0.002 : 0.02;
    at = at.map((share, axis) => Math.min(1, Math.max(0, share + step * STEPS[event.key][axis])));
    draw();
  } else if (event.key === "Enter" || event.key === " ") mark(at);
  else return;
  event.preventDefault();
};

// Resolves to "left x,left y,right x,right y" in the pixels of the whole photo, or to null.
export function placeEyes({ url, width, height }) {
  one("img", stage).src = url;
  stage.style.setProperty("--shape", width / height);
  [points, at] = [[], [0.5, 0.5]];
  draw();
  dialog.returnValue = "";
  dialog.showModal();
  stage.focus();
  const inPixels = ([x, y]) => [(x * width).toFixed(1), (y * height).toFixed(1)];
  return new Promise((resolve) => {
    dialog.onclose = () => resolve(dialog.returnValue === "use" ? points.toReversed().flatMap(inPixels).join() : null);
  });
}
