// The search page. The files stay in the browser, and are sent again with each search.
import { placeEyes } from "./eyes.js";
import { cancel, element, load, onFiles, one, send, submitting } from "./requests.js";

const form = one("#search");
const results = one("#results");
const invitation = results.innerHTML;
const pieces = [];

function add(file) {
  const tile = one("#piece").content.firstElementChild.cloneNode(true);
  const piece = { file, tile, face: "auto", eyes: "auto", preview: null };
  one(".name", tile).textContent = one(".name", tile).title = file.name;
  one(".remove", tile).ariaLabel = `Remove ${file.name}`;
  one(".remove", tile).onclick = () => {
    pieces.splice(pieces.indexOf(piece), 1);
    tile.remove();
    if (piece.preview) URL.revokeObjectURL(piece.preview.url);
    one("#files").focus();
    changed();
  };
  one(".sketch", tile).onchange = changed;
  one(".eyes", tile).onclick = async () => {
    const eyes = await placeEyes(piece.preview);
    if (eyes) choose(piece, { eyes }, "Eyes placed by hand");
  };
  one(".undo", tile).onclick = () => choose(piece, {}, "");
  pieces.push(piece);
  one("#pieces").append(tile);
  return piece;
}

// The server draws the preview, since browsers cannot show every format and may turn a photo otherwise.
async function preview(piece) {
  const placeholder = one(".portrait", piece.tile);
  placeholder.textContent = piece.file.type.startsWith("video/") ? "Clip" : "File";
  if (piece.file.type.startsWith("video/")) return;
  const body = new FormData();
  body.append("file", piece.file);
  // A file that cannot be shown is explained by the search.
  const response = await send("POST", "/preview", { body }).catch(() => null);
  if (!response) return;
  const [width, height] = response.headers.get("X-Photo-Size").split(" ").map(Number);
  piece.preview = { url: URL.createObjectURL(await response.blob()), width, height };
  placeholder.replaceWith(element("img", { className: "portrait", alt: "", src: piece.preview.url }));
  one(".for-photos", piece.tile).hidden = false;
}

function choose(piece, { face = "auto", eyes = "auto" }, how) {
  Object.assign(piece, { face, eyes });
  one(".how", piece.tile).hidden = !how;
  one(".how span", piece.tile).textContent = how;
  search();
}

// Results must never stand beside files or filters other than those that gave them.
function changed() {
  cancel(results);
  results.innerHTML = invitation;
  one("#go").disabled = !pieces.length;
}

function request() {
  const body = new FormData(form);
  for (const { file, tile, face, eyes } of pieces) {
    body.append(one(".sketch", tile).checked ? "sketch" : "file", file);
    body.append("face", face);
    body.append("eyes", eyes);
  }
  return body;
}

async function search() {
  const clip = pieces.some((piece) => piece.file.type.startsWith("video/"));
  const waiting = clip ? "Following the faces through the clip…" : "Searching…";
  if (await load(results, "POST", "/search", { body: request(), waiting })) one("h2", results).focus();
}

onFiles(async (files) => {
  const added = files.map(add);
  changed();
  one("#go").focus();
  for (const piece of added) await preview(piece);
});
one("#filters").oninput = changed;
form.onsubmit = (event) => {
  event.preventDefault();
  if (pieces.length) search();
};

results.addEventListener("click", ({ target }) => {
  const { piece, face, samePerson } = target.closest("button")?.dataset ?? {};
  if (face) choose(pieces[piece], { face }, `Face ${face} chosen`);
  if (samePerson) {
    form.elements.same_person.checked = one("#filters").open = true;
    search();
  }
});

results.addEventListener("submit", (event) => {
  event.preventDefault();
  const body = request();
  body.set("case", event.target.elements.case.value);
  body.set("save", "true");
  submitting(event.target, async () => {
    const response = await send("POST", "/api/search", { body });
    location.assign(response.headers.get("Location").replace("/api", ""));
  });
});
