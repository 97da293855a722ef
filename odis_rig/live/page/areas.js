import { get, post } from "./api.js";
import { byId, element, figures, say, setHidden, showText, showValue } from "./dom.js";
import { showRole } from "./marks.js";
import { changed, inTurn, isMap, look, needsReferences, references, shown, view } from "./view.js";

const COLOURS = ["#e8b04a", "#5cb8e6", "#e57fb3", "#6fcf8e", "#ef7a5a", "#b9a2f2", "#c9d45c", "#52cfc4", "#bfbab0"];
const editor = byId("editor");
/** By the area's key. Rows are kept, so that the focus stays in them. */
const rows = new Map();
let edited = null;
let maxUploadBytes = 0;
let overlays = 0;

export const colourOf = (key) => COLOURS[key % COLOURS.length];

export const placeText = ({ x, y, width, height }) => (width * height > 1 ? `${x},${y},${width},${height}` : `${x},${y}`);

export async function loadAreas() {
  const listing = await get("areas");
  // Another file may have the name of the last one, and must still count as a change.
  shown.areas = listing.areas.map((area) => ({ ...area, revision: area.overlay && overlays }));
  maxUploadBytes = listing.max_upload_bytes;
  changed();
}

/** `body` may be a promise. */
function change(name, body, then = () => {}) {
  inTurn(async () => {
    await post(`areas/${name}`, await body);
    if (name === "overlay") overlays++;
    if (byId("message").classList.contains("failed")) say("");
    then();
    await loadAreas();
  });
}

export const addArea = (text, then) => change("add", { text }, then);

function chooseFile(name, body) {
  const input = byId("file");
  input.value = "";
  input.onchange = () => {
    const [file] = input.files;
    if (file.size > maxUploadBytes) {
      return say(`${file.name} is over the page's limit of ${maxUploadBytes / 2 ** 20} MiB for a file. Choose a smaller one.`, { failed: true });
    }
    const read = new Promise((resolve, reject) => {
      const reader = new FileReader();
      reader.onload = () => resolve({ ...body, file: { name: file.name, content: reader.result.split("base64,")[1] ?? "" } });
      reader.onerror = () => reject(new Error(`Cannot read ${file.name}. Choose it again.`));
      reader.readAsDataURL(file);
    });
    change(name, read);
  };
  input.click();
}

export function areaOutlines() {
  return shown.areas.map((area, at) => {
    const role = shown.marks?.marks.roles[area.key];
    return { area, colour: colourOf(area.key), tag: `${at + 1}${role ? ` ${role}` : ""}` };
  });
}

function tick(key, ticked) {
  if (view.layer === "delta-e") return look({ standard: key });
  const others = view.unticked.filter((other) => other !== key);
  look({ unticked: ticked ? others : [...others, key] });
}

function makeRow(key) {
  const box = element("input", { type: "checkbox", title: "A reference of this map", onchange: () => tick(key, box.checked) });
  const [number, name, value] = [element("b"), element("span", { className: "name" }), element("span", { className: "value number" })];
  const onclick = () => {
    edited = edited === key ? null : key;
    showAreas();
  };
  const open = element("button", { className: "area", onclick }, number, name, value);
  const remove = element("button", { className: "quiet", onclick: () => change("remove", { key }) }, "✕");
  const comparison = element("small");
  const item = element("li", {}, element("div", { className: "row" }, box, open, remove), comparison);
  item.style.setProperty("--own", colourOf(key));
  byId("legend").append(item);
  return { item, box, number, name, value, open, remove, comparison };
}

const withError = (mean, error, unit = "") => `${figures(mean)}${error ? ` ± ${Number(error.toPrecision(2))}` : ""} ${unit}`.trim();

/** The spectrum at the slider's band, or the map in that area. */
function valueText(key) {
  const spectrum = shown.spectra?.areas[key];
  if (!spectrum) return "";
  if (spectrum.withheld) return "not measured";
  const mapped = shown.map?.areas[key];
  const ofMap = mapped?.class ?? (mapped?.mean === undefined ? "" : withError(mapped.mean, mapped.error, mapped.unit));
  const text = isMap() ? ofMap : withError(spectrum.mean[view.band], spectrum.band_errors?.[view.band] ?? spectrum.expected_error);
  return text && spectrum.inferred ? `${text}, inferred` : text;
}

function showEditor(area) {
  editor.hidden = !area;
  if (!area) return;
  if (editor.parentElement !== rows.get(area.key).item) rows.get(area.key).item.append(editor);
  const { label, place, overlay } = area;
  showValue(byId("area-name"), label);
  byId("area-name").placeholder = place;
  byId("choose-overlay").textContent = overlay?.file ?? "Overlay a file…";
  setHidden(byId("remove-overlay"), !overlay, byId("choose-overlay"));
  for (const field of editor.querySelectorAll("[data-with-overlay]")) field.hidden = !overlay;
  for (const name of ["quantity", "column"]) showValue(byId(name), overlay?.[name]);
  showRole(area);
}

export function showAreas() {
  const { areas } = shown;
  const keys = new Set(areas.map(({ key }) => key));
  for (const [key, { item }] of rows) {
    if (keys.has(key)) continue;
    setHidden(item, true, item.nextElementSibling?.querySelector(".area") ?? byId("typed-area"));
    if (item.contains(editor)) byId("side").append(editor);
    item.remove();
    rows.delete(key);
  }
  const ticked = new Set(references());
  areas.forEach(({ key, name, place }, at) => {
    if (!rows.has(key)) rows.set(key, makeRow(key));
    const row = rows.get(key);
    Object.assign(row.box, { type: view.layer === "delta-e" ? "radio" : "checkbox", hidden: !needsReferences(), checked: ticked.has(key), ariaLabel: `${name} is a reference` });
    Object.assign(row.open, { ariaExpanded: key === edited, title: `${place}\nName it, overlay a spectrometer's file, or mark it as white or known.` });
    [row.number.textContent, row.name.textContent, row.value.textContent] = [at + 1, name, valueText(key)];
    row.remove.ariaLabel = `Remove ${name}`;
    const against = shown.spectra?.areas[key]?.comparison;
    showText(row.comparison, against && `${against.sam_deg.toFixed(1)}° from ${against.reference}, RMSE ${against.rmse_percent.toFixed(1)}%`);
  });
  showEditor(areas.find(({ key }) => key === edited));
  byId("no-areas").hidden = areas.length > 0;
  setHidden(byId("clear-areas"), areas.length < 2, byId("load-regions"));
}

byId("typed-form").onsubmit = (event) => {
  event.preventDefault();
  const field = byId("typed-area");
  const text = field.value;
  addArea(text, () => field.value === text && (field.value = ""));
};
byId("load-regions").onclick = () => chooseFile("load", {});
byId("clear-areas").onclick = () => confirm(`Remove all ${shown.areas.length} areas?`) && change("remove", {});
byId("area-name").onchange = () => change("rename", { key: edited, label: byId("area-name").value });
byId("choose-overlay").onclick = () => chooseFile("overlay", { key: edited });
byId("remove-overlay").onclick = () => change("remove-overlay", { key: edited });
byId("quantity").onchange = byId("column").onchange = () =>
  change("overlay", { key: edited, quantity: byId("quantity").value || null, column: byId("column").value });
