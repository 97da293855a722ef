import { token } from "./api.js";
import { failure } from "./messages.js";

/** The capture number that stands for live colour. */
export const LIVE = -1;
const AGAINST_AREAS = ["angle", "classes", "unmixed", "delta-e", "beer-lambert"];
const kept = JSON.parse(sessionStorage.getItem(token));

/** The view settings, which survive a reload. The server keeps the areas. */
export const view = {
  tab: "live",
  number: null,
  version: 1,
  layer: "colour",
  band: 10,
  part: 0,
  count: 3,
  formula: "620/520",
  ticked: null,
  standard: null,
  hidden: [],
  inferred: false,
  againstTime: false,
  track: "mean",
  ...kept,
};
if (view.number === LIVE) view.number = null;
addEventListener("pagehide", () => sessionStorage.setItem(token, JSON.stringify(view)));

/** What the server last said, and the scales that are held while a series is stepped through. */
export const shown = { areas: [], revision: null, marks: null, cube: null, spectra: null, map: null, scale: null, track: null, held: null, series: [], oscillates: false };

export const isMap = () => !["colour", "band", "error"].includes(view.layer);

export const needsReferences = () => AGAINST_AREAS.includes(view.layer);

export const showsTime = () => view.againstTime && shown.series.length > 1;

/**
 * A map begins with all the areas that there are, and later ones count only once they are ticked.
 * A colour difference has just one, its standard, which is chosen apart from the others.
 */
export function references() {
  const keys = shown.areas.map(({ key }) => key);
  const allRemoved = view.ticked?.length && !view.ticked.some((key) => keys.includes(key));
  if (needsReferences() && keys.length && (!view.ticked || allRemoved)) view.ticked = keys;
  const ticked = keys.filter((key) => view.ticked?.includes(key));
  if (view.layer !== "delta-e") return ticked;
  return keys.includes(view.standard) ? [view.standard] : ticked.slice(0, 1);
}

/** The cube on view, as the server takes it. */
export const ofCube = () => ({ number: view.number, version: view.version, inferred: view.inferred });

/** The cube and the layer on view, as the server takes them. */
export function request() {
  const { layer, band, part, count, formula } = view;
  if (!isMap()) return { ...ofCube(), layer, band: layer === "band" ? band : 0, full_scale: shown.held?.[layer] };
  const options = needsReferences() ? { references: references() } : layer === "quantity" ? { formula } : layer === "lab" ? {} : { count };
  return { ...ofCube(), part, layer: { kind: layer, ...options } };
}

let queue = Promise.resolve();

/** A browser has only six connections to a server, and Stop must always find a free one. */
export const inTurn = (task, slot = "viewer-said") => (queue = queue.then(task).catch(failure(slot)));

/** Asks the viewer to update the screen. */
export const changed = () => dispatchEvent(new Event("viewchange"));

export function look(changes) {
  Object.assign(view, changes);
  changed();
}
