import { post } from "./api.js";
import { showCards } from "./cards.js";
import { byId, setBusy, setHidden, showOptions, showText } from "./dom.js";
import { isMarked } from "./marks.js";
import { failure, offer, say } from "./messages.js";
import { showSeries, wireSeries } from "./series.js";
import { onState, refresh, state } from "./state.js";
import { showTab, tab } from "./tabs.js";
import { inTurn, LIVE, shown, view } from "./view.js";
import { openCube } from "./viewer.js";

const QUICK = 0;
let before = null;
let openedCreated = null;

const openedCube = () => state.captures[view.number]?.cubes.find(({ version }) => version === view.version);

/** Opens the cube of this `version`, or else the newest, or else the quick preview. */
function open(number, version, options) {
  const { cubes } = state.captures[number];
  const cube = cubes.find((one) => one.version === version) ?? cubes.at(-1) ?? { version: state.rig ? QUICK : 1 };
  openedCreated = cube.created;
  if (number !== view.number) say("viewer-said", null);
  openCube({ number, ...cube }, options);
  showOpened();
}

/** Through a series, the cubes that were made with the same marks belong together. */
function stepTo(number) {
  const recipe = openedCube()?.recipe;
  open(number, state.captures[number].cubes.findLast((one) => one.recipe === recipe)?.version, { step: true });
}

function pick(number) {
  showTab("viewer");
  open(number);
}

function showReconstruct({ cubes, verdict }) {
  const members = shown.series.map((number) => state.captures[number]);
  const working = members.some(({ reconstructing }) => reconstructing);
  const again = members.length > 1 ? "Make the series again" : "Make the cube again";
  const wanted = isMarked() || (!cubes.length && state.rig?.gives_cubes && verdict.level !== "bad");
  byId("reconstruct").textContent = working ? "Working…" : isMarked() && (cubes.length || members.length > 1) ? again : "Save full cube";
  setHidden(byId("reconstruct"), !(wanted || working), byId("downloads").firstElementChild);
  setBusy(byId("reconstruct"), working);
}

function showOpened() {
  if (state.rig) showCards(state.captures, view.number, pick);
  byId("tab-viewer").hidden = view.number === null;
  const capture = state.captures[view.number];
  const { scene, file, notes, cubes = [] } = capture ?? {};
  Object.assign(byId("cube-title"), { textContent: view.number === LIVE ? "Live colour" : state.rig ? scene : file, title: file ?? "" });
  showText(byId("capture-notes"), notes && `Notes: ${notes}`);
  byId("version").hidden = cubes.length < 2;
  showOptions(byId("version"), cubes.map(({ version }) => [version, `Cube ${version}`]), view.version);
  byId("version").title = openedCube()?.file ?? "";
  showSeries();
  if (capture) showReconstruct(capture);
  else byId("reconstruct").hidden = true;
}

function tellOutcome({ saved, cube_fault, cubes, file }, number) {
  if (cube_fault) return say("viewer-said", number === view.number ? cube_fault : { ...cube_fault, text: `${file}: ${cube_fault.text}` });
  if (!saved || number !== view.number) return;
  open(number, cubes.find((one) => one.file === saved)?.version);
  say("viewer-said", { text: `Saved ${saved}.`, level: "good" });
}

/** A capture that arrives while the page is open is opened at once. */
function showCaptures() {
  const { captures } = state;
  before.forEach(({ attempts }, number) => attempts !== captures[number].attempts && tellOutcome(captures[number], number));
  const arrived = captures.findLastIndex((capture, number) => capture.new && number >= before.length);
  before = captures;
  const opened = captures[view.number];
  if (arrived >= 0) {
    open(arrived);
  } else if (opened?.gone) {
    view.number = null;
    if (tab === "viewer") showTab("live");
  } else if (opened && (openedCube() ?? opened.cubes.at(-1))?.created !== openedCreated) {
    open(view.number, view.version);
  }
  showOpened();
  setHidden(byId("older"), !state.has_older, byId("tab-captures"));
}

function reconstruct(series) {
  const { number } = view;
  say("viewer-said", null);
  inTurn(() => post("reconstruct", { number, series, seen: shown.revision }).finally(refresh));
}

export function wireCaptures() {
  before = state.captures;
  byId("reconstruct").onclick = () => reconstruct(false);
  offer("save-cube", () => reconstruct(false));
  offer("save-series", () => reconstruct(true));
  byId("older").onclick = () => post("older").then(() => refresh(), failure("page-said"));
  byId("version").onchange = () => open(view.number, Number(byId("version").value));
  wireSeries(stepTo);
  addEventListener("marksshown", showOpened);
  if (view.number !== null || !state.rig) open(view.number ?? 0, view.version);
  onState(showCaptures);
}
