import { token } from "./api.js";
import { sayFailure } from "./dom.js";

const AGAINST_AREAS = ["angle", "classes", "unmixed", "delta-e", "beer-lambert"];
const kept = JSON.parse(sessionStorage.getItem(token));

/** How the user is looking, which outlasts a reload. The areas are with the server. */
export const view = {
  number: null,
  version: 1,
  layer: "colour",
  band: 10,
  part: 0,
  count: 3,
  formula: "620/520",
  unticked: [],
  standard: null,
  inferred: false,
  ...kept,
};
addEventListener("pagehide", () => sessionStorage.setItem(token, JSON.stringify(view)));

/** What the server last said, and the scales that are held while a series is stepped through. */
export const shown = { areas: [], marks: null, cube: null, spectra: null, map: null, scale: null, held: null };

export const isMap = () => !["colour", "band", "error"].includes(view.layer);

export const needsReferences = () => AGAINST_AREAS.includes(view.layer);

/** A colour difference has just one, its standard, which is chosen apart from the others. */
export function references() {
  const keys = shown.areas.map(({ key }) => key);
  const ticked = keys.filter((key) => !view.unticked.includes(key));
  if (view.layer !== "delta-e") return ticked;
  return keys.includes(view.standard) ? [view.standard] : ticked.slice(0, 1);
}

/** The view as the server takes it. */
export function request() {
  const { number, version, inferred, layer, band, part, count, formula } = view;
  if (!isMap()) return { number, version, inferred, layer, band: layer === "band" ? band : 0, full_scale: shown.held?.[layer] };
  return { number, version, inferred, part, layer: { kind: layer, count, formula, references: needsReferences() ? references() : [] } };
}

let queue = Promise.resolve();

/** A browser has only six connections to a server, and Stop must always find a free one. */
export function inTurn(task) {
  queue = queue.then(task).catch(sayFailure);
}

/** Has the viewer bring the screen up to date. */
export const changed = () => dispatchEvent(new Event("viewchange"));

export function look(changes) {
  Object.assign(view, changes);
  changed();
}
