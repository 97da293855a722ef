import { get, post } from "./api.js";
import { areaOutlines, highlighted, loadAreas, showAreas, visibleAreas } from "./areas.js";
import { byId, element, showList, showText } from "./dom.js";
import { showDownloads } from "./downloads.js";
import { drawing } from "./drawing.js";
import { showLayerControls } from "./layers.js";
import { showMarks } from "./marks.js";
import { messageOf, offer, say, textParts } from "./messages.js";
import { drawSpectra, drawTrack } from "./plot.js";
import { pointAt, probe } from "./pointer.js";
import { placeText } from "./shapes.js";
import { state } from "./state.js";
import { inTurn, isMap, LIVE, look, ofCube, request, shown, showsTime, view } from "./view.js";
import { Viewport } from "./viewport.js";

const KEYS = "Arrows move the cursor, by 10 px with Ctrl. Shift and arrows resize it. Enter chooses it.";
const ARROWS = { left: "←", right: "→", top: "↑", bottom: "↓", "left and right": "↔", "bottom and top": "↕" };
const viewport = new Viewport(byId("cube-view"), `The cube. ${KEYS}`, {
  tool: drawing,
  onCursor: (area) => showText(byId("cursor"), area && `${placeText(area)}\n${KEYS}`),
  onPointer: pointAt,
});

/** What each part of `shown` was fetched for. */
let fetchedFor = {};
let cubeIdentity = null;
let waiting = false;
let highest = 0;

/**
 * `created` tells a cube from an earlier one of its name. A `step` in a series keeps the scales.
 * Like a step, a cube that `follows` replaces the last one with no blank between them.
 */
export function openCube({ number, version, created }, { step = false, follows = step } = {}) {
  if (!step) shown.held = null;
  else shown.held ??= { unit: shown.cube?.unit, [view.layer]: shown.scale?.high, plot: highest };
  if (number !== view.number) shown.marks = null;
  cubeIdentity = { number, version, created };
  if (!follows) cover(number === LIVE ? "Waiting for the first stroke…" : version ? "Reading the cube…" : "Making a quick preview…");
  look({ number, version });
}

export function cover(message) {
  fetchedFor = {};
  if (cubeIdentity.number === LIVE) cubeIdentity.created = null;
  Object.assign(shown, { cube: null, spectra: null, map: null, scale: null, track: null });
  for (const slot of ["layer-said", "plot-said"]) say(slot, null);
  say("cube-said", message);
  byId("cube-cover").hidden = false;
  redraw();
}

/** Fetches only the parts that the last change has made out of date. */
async function fetchPart(name, dependsOn, task) {
  const [key, record] = [JSON.stringify(dependsOn), fetchedFor];
  if (record[name] === key) return;
  delete record[name];
  const found = await task();
  if (record !== fetchedFor) throw new Error("Another cube was opened.");
  [record[name], shown[name]] = [key, found];
}

async function fetchLayer(asked, cubeKey) {
  const key = [cubeKey, asked, isMap() && shown.revision];
  try {
    await fetchPart("map", key, () => (asked.layer.kind ? post("map", { view: asked }) : null));
    await fetchPart("scale", key, () => fetchPicture(asked));
    say("layer-said", null);
  } catch (error) {
    // The colour picture stands in, so that a map's references can be chosen on it.
    [shown.map, fetchedFor.map] = [null, null];
    await fetchPart("scale", [cubeKey], () => fetchPicture({ ...asked, layer: "colour" }));
    say("layer-said", messageOf(error));
  }
}

async function fetchPicture(asked) {
  const binning = shown.cube.area_binning;
  const { bitmap, readings } = await post("layer", { view: asked });
  viewport.show(bitmap, binning);
  if (shown.held && !asked.layer.kind) shown.held[asked.layer] ??= readings.high;
  return readings;
}

async function fetchCube(which, asked) {
  const cube = await post("cube", { view: which });
  if (shown.held && shown.held.unit !== cube.unit) {
    shown.held = { unit: cube.unit };
    delete asked.full_scale;
  }
  return cube;
}

async function fetchTrack() {
  const cubes = shown.series.map((number) => state.captures[number].cubes);
  const recipe = state.captures[view.number]?.cubes.find(({ version }) => version === view.version)?.recipe;
  try {
    const key = showsTime() && [cubes, recipe, shown.revision, view.inferred, view.track];
    await fetchPart("track", key, () => (key ? post("track", { view: ofCube(), track: view.track }) : null));
    say("plot-said", shown.track?.cautions[0]);
  } catch (error) {
    shown.track = null;
    say("plot-said", messageOf(error));
  }
}

async function fetchAll() {
  const [asked, cube, identity] = [request(), ofCube(), cubeIdentity];
  try {
    const marks = await get("marks", { number: asked.number });
    if (asked.number === view.number) shown.marks = marks;
    const marked = shown.areas.filter(({ key }) => marks.marks.roles[key]);
    const cubeKey = [identity, !asked.version && marked.length && shown.revision, !asked.version && marks];
    if (identity !== cubeIdentity || (identity.number === LIVE && !identity.created)) return;
    await fetchPart("cube", cubeKey, () => fetchCube(cube, asked));
    await fetchPart("spectra", [cubeKey, shown.revision, asked.inferred], () => post("spectra", { view: cube }));
    if (shown.scale) redraw();
    await fetchLayer(asked, cubeKey);
    byId("cube-cover").hidden = true;
    await fetchTrack();
    probe();
  } catch (error) {
    if (identity === cubeIdentity && !error.isOffline) cover(messageOf(error));
  }
}

function update() {
  redraw();
  if (waiting || view.number === null || !cubeIdentity) return;
  waiting = true;
  byId("viewer").ariaBusy = true;
  inTurn(async () => {
    waiting = false;
    if (view.number !== null) await fetchAll();
    byId("viewer").ariaBusy = waiting;
    redraw();
  });
}

/** Shows the first warning, and folds the others away. */
function showCautions([first, ...others]) {
  say("caution", first);
  const [summary, list] = byId("more-cautions").children;
  byId("more-cautions").hidden = !others.length;
  summary.textContent = `${others.length} more ${others.length > 1 ? "warnings" : "warning"}`;
  while (list.children.length > others.length) list.lastChild.remove();
  others.forEach((message, at) => say(list.children[at] ?? list.appendChild(element("div", { className: "said" })), message));
}

export function showCubeBar() {
  const { cube } = shown;
  const ofLive = shown.oscillates ? "Live preview, not saved" : "Last live preview, not saved";
  byId("cube-simulated").hidden = !cube?.simulated;
  showText(byId("cube-quick"), cube?.binning > 1 && (view.number === LIVE ? ofLive : "Quick preview"));
  showText(byId("cube-unfinished"), cube?.unfinished && `Unfinished: ${cube.unfinished}`);
}

function showFacts({ cube, spectra, map }) {
  const arrow = ARROWS[cube?.dispersion_towards];
  showText(byId("dispersion"), arrow && `${arrow} Dispersion${cube.dispersion_towards.includes(" ") ? "" : ", blue to red"}`);
  byId("hatching").hidden = byId("inferred-choice").hidden = !cube?.holds_guesses;
  byId("inferred").checked = view.inferred;
  showText(byId("given"), cube?.given);
  byId("about").hidden = !cube;
  showCautions([...(spectra?.cautions ?? []), ...(cube?.cautions ?? [])]);
  if (!cube) return;
  const facts = [
    `${cube.width} × ${cube.height} px, by ${cube.method}.`,
    cube.measured_share !== null && `${Math.floor(100 * cube.measured_share)}% of the lit scene was measured.`,
    cube.resolution && `Resolution: ${cube.resolution}.`,
  ];
  showList(byId("cube-notes"), [...facts.filter(Boolean), ...(spectra?.notes ?? []), ...(map?.notes ?? [])].map(textParts));
}

function drawCurves() {
  const { cube, spectra, track } = shown;
  viewport.outline(areaOutlines());
  const curves = visibleAreas().map(({ key, colour }) => ({ key, colour, highlighted: key === highlighted }));
  if (!cube || (showsTime() && !track)) return byId("plot").replaceChildren();
  if (showsTime()) return drawTrack(track, curves.map((curve) => ({ ...curve, ...track.areas[curve.key] })).filter(({ values }) => values), view.number);
  const measured = curves.map((curve) => ({ ...curve, spectrum: spectra?.areas[curve.key] })).filter(({ spectrum }) => spectrum && !spectrum.withheld);
  highest = drawSpectra(cube, measured, view.band, shown.held?.plot ?? 0);
  if (shown.held) shown.held.plot = highest;
}

function redraw() {
  showCubeBar();
  showFacts(shown);
  showLayerControls();
  showAreas();
  showMarks();
  showDownloads();
  drawCurves();
}

byId("inferred").onchange = () => look({ inferred: byId("inferred").checked });
offer("show-inferred", () => look({ inferred: true }));
addEventListener("viewchange", update);
addEventListener("highlight", drawCurves);
new ResizeObserver(drawCurves).observe(byId("plot"));
inTurn(loadAreas);
