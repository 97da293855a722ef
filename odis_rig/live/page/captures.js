import { post } from "./api.js";
import { byId, element, sayFailure, showText } from "./dom.js";
import { closeViewer, openCube } from "./viewer.js";

const THUMBNAIL_PX = 104;
const cards = [];
let captures = null;
let opened = null;

function card(capture, number) {
  const time = new Date(capture.started).toLocaleTimeString([], { hour12: false });
  const verdict = element("span", {}, capture.verdict.summary);
  verdict.dataset.outcome = capture.verdict.outcome;
  const lines = element(
    "span",
    {},
    element("strong", {}, capture.scene),
    verdict,
    element("small", {}, `${time} · ${capture.exposure}`, capture.simulated ? " · simulated" : ""),
  );
  const thumbnail = element("canvas", { width: THUMBNAIL_PX, height: THUMBNAIL_PX });
  const title = [capture.file, ...capture.verdict.faults].join("\n");
  return element("button", { title, onclick: () => open(number) }, thumbnail, lines);
}

function drawThumbnail(number, bitmap) {
  const side = Math.min(bitmap.width, bitmap.height);
  const pen = cards[number].querySelector("canvas").getContext("2d");
  pen.imageSmoothingQuality = "high";
  pen.drawImage(bitmap, (bitmap.width - side) / 2, (bitmap.height - side) / 2, side, side, 0, 0, THUMBNAIL_PX, THUMBNAIL_PX);
}

function open(number) {
  const { scene, cube_created } = captures[number];
  opened = { number, cube_created };
  openCube({ number, quick: !cube_created }, scene, (bitmap) => drawThumbnail(number, bitmap));
  showOpened();
}

function close() {
  opened = null;
  closeViewer();
  showOpened();
}

function showOpened() {
  cards.forEach((button, number) => button.setAttribute("aria-pressed", number === opened?.number));
  if (!opened) return;
  const { cube_created, reconstructing, verdict } = captures[opened.number];
  const wanted = !cube_created && verdict.outcome !== "refused";
  showText(byId("reconstruct"), wanted ? (reconstructing ? "Working…" : "Save full cube") : null);
  byId("reconstruct").disabled = reconstructing;
}

/** A capture that arrives while the page is open is shown at once. */
export function showCaptures(latest, folder) {
  const before = captures;
  if (latest.length < cards.length) return; // an answer that another overtook
  captures = latest;
  Object.assign(byId("folder"), { textContent: `in ${folder.split(/[\\/]/).at(-1)}`, title: folder });
  byId("no-captures").hidden = captures.some(({ gone }) => !gone);
  while (cards.length < captures.length) {
    cards.push(card(captures[cards.length], cards.length));
    byId("captures").prepend(element("li", {}, cards.at(-1)));
  }
  captures.forEach(({ gone, cube_fault }, number) => {
    cards[number].parentElement.hidden = gone;
    if (cube_fault && before && cube_fault !== before[number]?.cube_fault) sayFailure({ message: cube_fault });
  });
  const shown = opened && captures[opened.number];
  if (before && captures.length > before.length) open(captures.length - 1);
  else if (shown?.gone) close();
  else if (shown && shown.cube_created !== opened.cube_created) open(opened.number);
  else showOpened();
}

export function wireCaptures(refresh) {
  byId("reconstruct").onclick = () => post("reconstruct", { number: opened.number }).then(refresh, sayFailure);
  byId("close-viewer").hidden = false;
  byId("close-viewer").onclick = close;
}
