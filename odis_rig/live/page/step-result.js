import { get, post } from "./api.js";
import { byId, element, showList } from "./dom.js";
import { saveDownload } from "./files.js";
import { failure, messageOf, textParts } from "./messages.js";
import { Viewport } from "./viewport.js";

let plot = null;
/** The result on show: its stored name, its message, and the id of the part that holds it. */
let result = {};

function marked(cell, good) {
  if (typeof good === "boolean") cell.dataset.level = good ? "good" : "bad";
  return cell;
}

function figureRow({ label, text, mark }) {
  const value = element("td", { title: mark?.limit ?? "" }, mark ? `${text}, ${mark.good ? "good" : "bad"}` : text);
  return element("tr", {}, element("td", {}, label), marked(value, mark?.good));
}

async function loadRoutine(kind, mine) {
  const [{ figures, remedies, notes }, { bitmap }] = [await get("calibration", { kind }), await get("calibration/plot", { kind })];
  if (result !== mine) return;
  byId("step-figures").replaceChildren(...figures.map(figureRow));
  showList(byId("step-notes"), notes.map(textParts));
  plot.show(bitmap);
  const bad = figures.filter(({ mark }) => mark && !mark.good);
  const details = bad.map(({ label, text, mark }) => `${label}: ${text} (limit: ${mark.limit}).`).join(" ");
  mine.outcome = bad.length ? { text: `Bad. ${remedies.join(" ")}`, level: "bad", details } : { text: "Good. All values are within their limits.", level: "good" };
  mine.part = "step-plot";
}

function sheetRow({ label, text, limit, good }) {
  const mark = marked(element("td", {}, good === null ? "" : good ? "good" : "bad"), good);
  return element("tr", {}, ...[label, text, limit].map((one) => element("td", {}, one)), mark);
}

async function loadDatasheet(mine) {
  const { summary, level, simulated, faults, rows, notes } = await get("datasheet");
  if (result !== mine) return;
  byId("sheet-name").textContent = `${mine.name}.html`;
  byId("sheet-simulated").hidden = !simulated;
  byId("sheet-rows").replaceChildren(...rows.map(sheetRow));
  showList(byId("sheet-notes"), [...faults.slice(1), ...notes].map(textParts));
  mine.outcome = { text: `${summary} ${faults[0] ?? ""}`.trim(), level };
  mine.part = "sheet";
}

/** The result of that name, if there is one. `onLoad` is called once it has come. */
export function resultOf(step, name, onLoad) {
  if (name === result.name) return result;
  const mine = (result = { name });
  const loading = !name ? null : step === "datasheet" ? loadDatasheet(mine) : loadRoutine(step, mine);
  loading?.catch((error) => (mine.outcome = messageOf(error))).then(onLoad);
  return mine;
}

/** The result takes the place of the live picture, so the camera rests meanwhile. */
export function showResult(wanted) {
  const part = (wanted && result.part) || "live-view";
  for (const id of ["live-view", "step-plot", "sheet"]) byId(id).hidden = id !== part;
  byId("step-values").hidden = result.part !== "step-plot";
}

export function wireResults() {
  plot = new Viewport(byId("step-plot"), "The step's plot. Plus and minus zoom, and the arrows pan.");
  for (const suffix of ["html", "json"]) {
    byId(`sheet-${suffix}`).onclick = () => post("download/datasheet", { suffix }).then(saveDownload, failure("sheet-said"));
  }
}
