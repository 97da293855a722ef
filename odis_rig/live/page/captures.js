import { post } from "./api.js";
import { cardOf, showCards } from "./cards.js";
import { byId, say, sayFailure, setBusy, setHidden, showOptions } from "./dom.js";
import { offerSeriesDownload } from "./downloads.js";
import { isMarked } from "./marks.js";
import { seriesOf, showSeries, wireSeries } from "./series.js";
import { inTurn, view } from "./view.js";
import { closeViewer, openCube } from "./viewer.js";

const QUICK = 0;
let captures = null;
let atBench = false;
let openedCreated = null;

export const isReconstructing = () => captures.some(({ reconstructing }) => reconstructing);

/** Its newest cube, unless `version` names one that it has. With none saved, the quick preview. */
function open(number, version, options) {
  const { cubes } = captures[number];
  const cube = cubes.find((one) => one.version === version) ?? cubes.at(-1) ?? { version: atBench ? QUICK : 1 };
  openedCreated = cube.created;
  openCube({ number, ...cube }, options);
  showOpened();
}

function close() {
  setHidden(byId("viewer"), true, cardOf(view.number));
  closeViewer();
  showOpened();
}

function showOpened() {
  if (!captures) return;
  if (atBench) showCards(captures, view.number, open);
  const capture = captures[view.number];
  if (!capture) return;
  const { scene, file, cubes, reconstructing, verdict } = capture;
  Object.assign(byId("cube-title"), { textContent: atBench ? scene : file, title: file });
  byId("version").hidden = cubes.length < 2;
  showOptions(byId("version"), cubes.map(({ version }) => [version, `Cube ${version}`]), view.version);
  byId("version").title = cubes.find(({ version }) => version === view.version)?.file ?? "";
  const wanted = isMarked() || (atBench && !cubes.length && verdict.outcome !== "refused");
  byId("reconstruct").textContent = reconstructing ? "Working…" : cubes.length ? "Make the cube again" : "Save full cube";
  setHidden(byId("reconstruct"), !(wanted || reconstructing), byId("downloads").firstElementChild);
  setBusy(byId("reconstruct"), reconstructing);
  showSeries(captures, atBench ? seriesOf(captures, capture) : [...captures.keys()], view.number);
}

function tellOutcome({ saved, cube_fault, cubes }, number) {
  if (cube_fault) return sayFailure({ message: cube_fault });
  if (!saved) return;
  say(`Saved ${saved}.`);
  if (number === view.number) open(number, cubes.find(({ file }) => file === saved)?.version);
}

/** A capture that arrives while the page is open is shown at once. */
export function showCaptures({ rig, captures: latest, has_older }) {
  const before = captures;
  [captures, atBench] = [latest, Boolean(rig)];
  if (!before && (view.number !== null || !atBench)) open(view.number ?? 0, view.version);
  before?.forEach(({ attempts }, number) => attempts !== captures[number].attempts && tellOutcome(captures[number], number));
  const arrived = before ? captures.findLastIndex((capture, number) => capture.new && number >= before.length) : -1;
  const opened = captures[view.number];
  const cube = opened?.cubes.find(({ version }) => version === view.version) ?? opened?.cubes.at(-1);
  if (arrived >= 0) open(arrived);
  else if (opened?.gone) close();
  else if (opened && cube?.created !== openedCreated) open(view.number, view.version);
  showOpened();
  if (atBench) setHidden(byId("older"), !has_older, cardOf(before?.length) ?? byId("capture"));
}

export function wireCaptures(refresh) {
  byId("reconstruct").onclick = () => {
    const { number } = view;
    say("");
    inTurn(() => post("reconstruct", { number }).then(refresh));
  };
  byId("older").onclick = () => post("older").then(refresh, sayFailure);
  byId("version").onchange = () => open(view.number, Number(byId("version").value));
  byId("close-viewer").hidden = !atBench;
  byId("close-viewer").onclick = close;
  wireSeries((number) => open(number, 1, { step: true }));
  if (!atBench && captures.length > 1) offerSeriesDownload();
  addEventListener("marksshown", showOpened);
}
