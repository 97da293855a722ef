import { get } from "./api.js";
import { byId, element, figures, sayFailure, showText } from "./dom.js";
import { drawPlot, halfWidth } from "./plot.js";
import { Viewport } from "./viewport.js";

const COLOURS = ["#e8b04a", "#5cb8e6", "#e57fb3", "#6fcf8e", "#ef7a5a", "#b9a2f2"];
const viewport = new Viewport(byId("cube-view"), chooseArea);
const layerButtons = [...byId("layers").children];
const band = () => Number(byId("band").value);

let wanted = null;
let cube = null;
let layer = "colour";
let layerOnScreen = null;
/** Each is {place, isPoint, colour}. Its place is in the PAN frame's pixels, whichever cube is open. */
let chosen = [];
let curves = [];
let queue = Promise.resolve();

/** A browser has only six connections to a server, and Stop must always find a free one. */
function inTurn(task) {
  queue = queue.then(task).catch(sayFailure);
}

/** `source` is the query that names the cube. `onColour` is lent its colour picture. */
export function openCube(source, title, onColour = () => {}) {
  wanted = source;
  byId("viewer").hidden = false;
  byId("viewer").scrollIntoView({ block: "nearest" });
  Object.assign(byId("cube-title"), { textContent: title, title });
  showText(byId("cube-cover"), source.quick ? "Reconstructing a quick preview…" : "Reading the cube…");
  for (const id of ["cube-simulated", "cube-quick", "cube-unfinished", "spectra"]) byId(id).hidden = true;
  inTurn(async () => {
    if (source !== wanted) return;
    try {
      await load(source, onColour);
    } catch (error) {
      if (source === wanted) showText(byId("cube-cover"), error.message);
    }
  });
}

export function closeViewer() {
  wanted = null;
  byId("viewer").hidden = true;
}

async function load(source, onColour) {
  const about = await get("cube", source);
  const { bitmap } = await get("layer", { ...source, kind: "colour" });
  onColour(bitmap);
  [cube, curves] = [{ ...about, source, width: bitmap.width, height: bitmap.height }, []];
  viewport.show(bitmap);
  [layerOnScreen, cube.scale] = ["colour", ""];
  if (layer === "error" && !cube.has_error) layer = "colour";
  for (const choice of chosen) await addCurve(choice);
  await showLayer();
  if (source === wanted) reveal();
}

function chooseArea(area) {
  const place = Object.fromEntries(Object.entries(area).map(([name, px]) => [name, px * cube.binning]));
  inTurn(() => {
    if (chosen.length === COLOURS.length) forget(chosen[0]);
    const colour = COLOURS.find((free) => chosen.every((choice) => choice.colour !== free));
    chosen = [...chosen, { place, isPoint: area.width * area.height === 1, colour }];
    return addCurve(chosen.at(-1));
  });
}

function forget(choice) {
  chosen = chosen.filter((other) => other !== choice);
  curves = curves.filter((curve) => curve.choice !== choice);
  redraw();
}

/** The open cube's pixels that cover a choice, or null where it has none there. */
function areaOf({ place, isPoint }) {
  const span = (start, length, side) => {
    const from = Math.floor(start / cube.binning);
    return [from, Math.min(isPoint ? from + 1 : Math.ceil((start + length) / cube.binning), side) - from];
  };
  const [[x, width], [y, height]] = [span(place.x, place.width, cube.width), span(place.y, place.height, cube.height)];
  return width > 0 && height > 0 ? { x, y, width, height } : null;
}

function reveal() {
  byId("cube-cover").hidden = true;
  byId("spectra").hidden = false;
  byId("cube-simulated").hidden = !cube.simulated;
  byId("cube-quick").hidden = cube.binning === 1;
  showText(byId("cube-unfinished"), cube.unfinished && `Unfinished: ${cube.unfinished}`);
  const weak_nm = cube.wavelengths_nm.filter((_, at) => cube.weak[at]).join(", ");
  const weakBands = weak_nm && `The lamp was too weak at ${weak_nm} nm. Do not rely on those bands.`;
  showText(byId("cube-faults"), [weakBands, ...(cube.verdict?.faults ?? [])].join(" ").trim());
  byId("band").max = cube.wavelengths_nm.length - 1;
  const stops = cube.band_colours.map((rgb) => `rgb(${rgb.join(" ")} / 70%)`);
  byId("band").style.background = `linear-gradient(to right, ${stops})`;
  layerButtons.at(-1).hidden = !cube.has_error;
  redraw();
}

async function showLayer() {
  const name = layer === "band" ? `band ${band()}` : layer;
  if (name === layerOnScreen) return;
  const { bitmap, readings } = await get("layer", { ...cube.source, kind: layer, band: band() });
  viewport.show(bitmap);
  [layerOnScreen, cube.scale] = [name, readings.full_scale ? `Shown from 0 to ${figures(readings.full_scale)}` : ""];
  redraw();
}

async function addCurve(choice) {
  const area = areaOf(choice);
  if (!area) return;
  const spectrum = await get("spectrum", { ...cube.source, ...area });
  curves.push({ choice, area, spectrum, colour: choice.colour });
  redraw();
}

function legendEntry({ choice, area, spectrum, colour }) {
  const size = area.width * area.height > 1 ? `,${area.width},${area.height}` : "";
  const half = halfWidth(spectrum, band());
  const value = `${figures(spectrum.mean[band()])}${half ? ` ± ${Number(half.toPrecision(2))}` : ""}`;
  const onclick = () => forget(choice);
  const place = element("span", { className: "dim" }, `${area.x},${area.y}${size}`);
  const title = `x,y${size && ",width,height"} in this cube's pixels. Click to remove.`;
  const button = element("button", { className: "number", title, onclick }, place, ` ${value} ✕`);
  button.style.color = colour;
  return element("li", {}, button);
}

function redraw() {
  if (!cube || byId("spectra").hidden) return;
  for (const button of layerButtons) button.setAttribute("aria-pressed", button.dataset.layer === layer);
  byId("wavelength").textContent = `${cube.wavelengths_nm[band()]} nm${cube.weak[band()] ? ", weak" : ""}`;
  byId("cube-status").textContent = cube.scale || `${cube.width} × ${cube.height} px, ${cube.method}`;
  const hint = element("li", { className: "dim" }, "Click a pixel or drag a region to plot its spectrum. Shift-drag pans.");
  byId("legend").replaceChildren(...(curves.length ? curves.map(legendEntry) : [hint]));
  viewport.outline(curves);
  drawPlot(cube, curves, band());
}

function choose(name) {
  layer = name;
  redraw();
  inTurn(showLayer);
}

for (const button of layerButtons) button.onclick = () => choose(button.dataset.layer);
byId("band").oninput = () => choose("band");
new ResizeObserver(redraw).observe(byId("plot"));
