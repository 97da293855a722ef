import { get, post } from "./api.js";
import { addArea, areaOutlines, colourOf, loadAreas, placeText, showAreas } from "./areas.js";
import { byId, showList, showText } from "./dom.js";
import { showDownloads } from "./downloads.js";
import { showLayerControls } from "./layers.js";
import { showMarks } from "./marks.js";
import { drawPlot } from "./plot.js";
import { inTurn, isMap, look, request, shown, view } from "./view.js";
import { Viewport } from "./viewport.js";

const KEYS = "Arrows move, with Shift they resize, with Ctrl by 10. Enter chooses.";
const ARROWS = { left: "←", right: "→", top: "↑", bottom: "↓", "left and right": "↔", "bottom and top": "↕" };
const viewport = new Viewport(byId("cube-view"), `The cube. ${KEYS}`, {
  onSelect: (area) => shown.cube && addArea(placeText(area)),
  onCursor: (area) => showText(byId("cursor"), area && `${placeText(area)}\n${KEYS}`),
});

/** What each part of `shown` was fetched for. */
let fetchedFor = {};
let cubeIdentity = null;
let waiting = false;
let layerFault = null;
let highest = 0;

/** `created` tells a cube from an earlier one of its name. A `step` in a series keeps the scales. */
export function openCube({ number, version, created }, { step = false } = {}) {
  if (!step) shown.held = null;
  else shown.held ??= { unit: shown.cube?.unit, [view.layer]: shown.scale?.high, plot: highest };
  if (number !== view.number) shown.marks = null;
  cubeIdentity = [number, version, created];
  byId("viewer").hidden = false;
  byId("viewer").scrollIntoView({ block: "nearest" });
  if (!step) cover(version ? "Reading the cube…" : "Reconstructing a quick preview…");
  look({ number, version });
}

export function closeViewer() {
  view.number = null;
  byId("viewer").hidden = true;
}

function cover(text) {
  fetchedFor = {};
  Object.assign(shown, { cube: null, spectra: null, map: null, scale: null });
  showText(byId("cube-cover"), text);
}

/** Only what the last change has outdated is asked for. */
async function fetchPart(name, dependsOn, task) {
  const [key, record] = [JSON.stringify(dependsOn), fetchedFor];
  if (record[name] === key) return;
  delete record[name];
  const found = await task();
  if (record !== fetchedFor) throw new Error("Another cube was opened.");
  [record[name], shown[name]] = [key, found];
}

async function fetchLayer(asked, cubeKey) {
  const key = [cubeKey, asked, isMap() && shown.areas];
  layerFault = null;
  try {
    await fetchPart("map", key, () => (asked.layer.kind ? post("map", { view: asked }) : null));
    await fetchPart("scale", key, () => fetchPicture(asked));
  } catch (error) {
    // The colour picture stands in, so that a map's references can be chosen on it.
    [layerFault, shown.map, fetchedFor.map] = [error.message, null, null];
    const plain = { ...asked, layer: "colour" };
    await fetchPart("scale", [cubeKey], () => fetchPicture(plain));
  }
}

async function fetchPicture(asked) {
  const binning = shown.cube.area_binning;
  const { bitmap, readings } = await post("layer", { view: asked });
  viewport.show(bitmap, binning);
  if (shown.held && !asked.layer.kind) shown.held[asked.layer] ??= readings.high;
  return readings;
}

/** The fields that a message advises are brought out. */
function offerLight(message) {
  byId("light").open ||= /“(Light range|Sensor signal)”/.test(message);
}

async function fetchCube(asked) {
  const cube = await post("cube", { view: asked });
  offerLight(cube.verdict?.faults.join());
  if (shown.held && shown.held.unit !== cube.unit) {
    shown.held = { unit: cube.unit };
    delete asked.full_scale;
  }
  return cube;
}

async function fetchAll() {
  const [asked, identity] = [request(), cubeIdentity];
  try {
    const marks = await get("marks", { number: asked.number });
    if (asked.number === view.number) shown.marks = marks;
    const marked = shown.areas.filter(({ key }) => marks.marks.roles[key]);
    const cubeKey = [identity, !asked.version && [marks, marked]];
    if (identity !== cubeIdentity) return;
    await fetchPart("cube", cubeKey, () => fetchCube(asked));
    await fetchPart("spectra", [cubeKey, shown.areas, asked.inferred], () => post("spectra", { view: asked }));
    if (shown.scale) redraw();
    await fetchLayer(asked, cubeKey);
    byId("cube-cover").hidden = true;
  } catch (error) {
    layerFault = null;
    if (identity !== cubeIdentity) return;
    cover(error.message);
    offerLight(error.message);
  }
}

function update() {
  redraw();
  if (waiting || view.number === null) return;
  waiting = true;
  byId("viewer").ariaBusy = true;
  inTurn(async () => {
    waiting = false;
    if (view.number !== null) await fetchAll();
    byId("viewer").ariaBusy = waiting;
    redraw();
  });
}

function showFacts({ cube, spectra, map }) {
  byId("cube-simulated").hidden = !cube?.simulated;
  byId("cube-quick").hidden = !(cube?.binning > 1);
  showText(byId("cube-unfinished"), cube?.unfinished && `Unfinished: ${cube.unfinished}`);
  byId("cube-warning").hidden = !cube?.verdict?.faults.length;
  byId("cube-warning").title = cube?.verdict?.faults.join("\n") ?? "";
  const arrow = ARROWS[cube?.dispersion_towards];
  showText(byId("dispersion"), arrow && `${arrow} dispersion${cube.dispersion_towards.includes(" ") ? "" : ", blue to red"}`);
  byId("hatching").hidden = byId("inferred-choice").hidden = !cube?.holds_guesses;
  byId("inferred").checked = view.inferred;
  showText(byId("layer-fault"), layerFault && `The colour picture stands in. ${layerFault}`);
  byId("about").hidden = !cube;
  if (!cube) return showList(byId("cube-faults"), []);
  const weak_nm = cube.wavelengths_nm.filter((_, at) => cube.weak[at]).join(", ");
  const faults = [
    ...(spectra?.notes ?? []),
    ...(map?.notes ?? []),
    weak_nm && `Too little light at ${weak_nm} nm. Do not rely on those bands.`,
    ...(cube.verdict?.faults ?? []),
  ];
  showList(byId("cube-faults"), [...new Set(faults.filter(Boolean))]);
  const facts = [
    `${cube.width} × ${cube.height} px, by ${cube.method}.`,
    cube.measured_share !== null && `${Math.floor(100 * cube.measured_share)}% of the lit scene was measured.`,
    cube.resolution && `Resolution: ${cube.resolution}.`,
  ];
  showList(byId("cube-notes"), [...facts.filter(Boolean), ...cube.notes]);
}

function redraw() {
  const { cube, spectra, areas } = shown;
  showFacts(shown);
  showLayerControls();
  showAreas();
  showMarks();
  showDownloads();
  viewport.outline(areaOutlines());
  if (!cube) return byId("plot").replaceChildren();
  const curves = areas.map(({ key }) => ({ spectrum: spectra?.areas[key], colour: colourOf(key) }));
  highest = drawPlot(cube, curves.filter(({ spectrum }) => spectrum && !spectrum.withheld), view.band, shown.held?.plot ?? 0);
  if (shown.held) shown.held.plot = highest;
}

byId("inferred").onchange = () => look({ inferred: byId("inferred").checked });
addEventListener("viewchange", update);
new ResizeObserver(redraw).observe(byId("plot"));
inTurn(loadAreas);
