import { get, post } from "./api.js";
import { byId, element, setHidden, showText, showValue, withError } from "./dom.js";
import { askForFile, uploadOf } from "./files.js";
import { showRole } from "./marks.js";
import { offer, say } from "./messages.js";
import { placeText } from "./shapes.js";
import { onState, state } from "./state.js";
import { changed, inTurn, isMap, look, needsReferences, references, shown, view } from "./view.js";

const editor = byId("editor");
/** The list's rows, by area key. They are reused, so that the focus stays in them. */
const rows = new Map();
/** By key, the areas whose new place the server has yet to confirm. An older answer must not undo it. */
const reshaped = new Map();
let edited = null;
let isLoading = false;
/** The key of the area under the pointer, in the picture or in the list. */
export let highlighted = null;

export const visibleAreas = () => shown.areas.filter(({ key }) => !view.hidden.includes(key));

export function highlight(key) {
  if (key === highlighted) return;
  highlighted = key;
  for (const [own, { item }] of rows) item.classList.toggle("highlighted", own === key);
  dispatchEvent(new Event("highlight"));
}

export async function loadAreas() {
  const { areas, revision, max_upload_bytes } = await get("areas");
  Object.assign(shown, { areas: areas.map((one) => reshaped.get(one.key) ?? one), revision, maxUploadBytes: max_upload_bytes });
  if (!areas.some(({ key }) => key === highlighted)) highlight(null);
  changed();
}

/** `body` may be a promise. */
function change(slot, name, body, then = () => {}, answered = () => {}) {
  inTurn(async () => {
    try {
      await post(`areas/${name}`, await body);
      for (const one of ["areas-said", "typed-said", "editor-said"]) say(one, null);
      then();
    } finally {
      answered();
      await loadAreas();
    }
  }, slot);
}

export const addArea = (text) => change("areas-said", "add", { text });

export const removeArea = (key) => change("areas-said", "remove", { key });

/** The area is shown in its new place at once, before the server has answered. */
export function reshapeArea(area) {
  shown.areas = shown.areas.map((one) => (one.key === area.key ? area : one));
  const place = area.shape === "polygon" ? { outlines: [area.vertices, ...area.further] } : { text: placeText(area) };
  reshaped.set(area.key, area);
  change("areas-said", "reshape", { key: area.key, ...place }, undefined, () => reshaped.get(area.key) === area && reshaped.delete(area.key));
  dispatchEvent(new Event("highlight"));
}

function chooseFile(slot, name, body) {
  askForFile((chosen) => inTurn(async () => change(slot, name, { ...body, file: await uploadOf(chosen, shown.maxUploadBytes) }), slot));
}

export function areaOutlines() {
  const outlines = shown.areas.map((area, at) => {
    const role = shown.marks?.marks.roles[area.key];
    return { area, colour: area.colour, tag: `${at + 1}${role ? ` ${role}` : ""}` };
  });
  return outlines.filter(({ area }) => !view.hidden.includes(area.key));
}

const toggled = (keys, key) => (keys.includes(key) ? keys.filter((other) => other !== key) : [...keys, key]);

function edit(key, field) {
  edited = key;
  say("editor-said", null);
  showAreas();
  if (field) byId(field).focus();
}

function makeRow({ key, colour }) {
  const tick = () => look(view.layer === "delta-e" ? { standard: key } : { ticked: toggled(view.ticked, key) });
  const box = element("input", { type: "checkbox", title: "Use this area as a reference for the map", onchange: tick });
  const swatch = element("button", { className: "swatch-button", title: "Hide or show this spectrum", onclick: () => look({ hidden: toggled(view.hidden, key) }) });
  const [name, value] = [element("span", { className: "name" }), element("span", { className: "value number" })];
  const open = element("button", { className: "area", onclick: () => edit(edited === key ? null : key) }, name, value);
  const remove = element("button", { className: "quiet", onclick: () => removeArea(key) }, "✕");
  const [comparison, fault] = [element("small"), element("div", { className: "said" })];
  fault.dataset.key = key;
  const line = element("div", { className: "row", onpointerenter: () => highlight(key), onpointerleave: () => highlight(null) }, box, swatch, open, remove);
  Object.assign(open, { onfocus: () => highlight(key), onblur: () => highlight(null) });
  const item = element("li", {}, line, comparison, fault);
  item.style.setProperty("--own", colour);
  byId("legend").append(item);
  return { item, box, swatch, name, value, open, remove, comparison, fault };
}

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
  byId("place-choice").hidden = area.further?.length > 0; // The text form cannot describe a polygon's holes.
  showValue(byId("area-place"), placeText(area));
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
  areas.forEach((area, at) => {
    const { key, name, place } = area;
    if (!rows.has(key)) rows.set(key, makeRow(area));
    const row = rows.get(key);
    Object.assign(row.box, { type: view.layer === "delta-e" ? "radio" : "checkbox", hidden: !needsReferences(), checked: ticked.has(key), ariaLabel: `${name} is a reference` });
    Object.assign(row.swatch, { textContent: at + 1, ariaLabel: `Show ${name}`, ariaPressed: !view.hidden.includes(key) });
    Object.assign(row.open, { ariaExpanded: key === edited, title: `${place}\nName it, overlay a spectrometer's file, or mark it as white or known.` });
    [row.name.textContent, row.value.textContent] = [name, valueText(key)];
    row.remove.ariaLabel = `Remove ${name}`;
    const against = shown.spectra?.areas[key]?.comparison;
    showText(row.comparison, against && `${against.sam_deg.toFixed(1)}° from ${against.reference}, RMSE ${against.rmse_percent.toFixed(1)}%`);
    say(row.fault, shown.spectra?.faults[key]);
  });
  showEditor(areas.find(({ key }) => key === edited));
  byId("no-areas").hidden = areas.length > 0;
  setHidden(byId("clear-areas"), areas.length < 2, byId("load-regions"));
}

const changeEdited = (name, body) => change("editor-said", name, { key: edited, ...body });

byId("typed-form").onsubmit = (event) => {
  event.preventDefault();
  const field = byId("typed-area");
  const text = field.value;
  change("typed-said", "add", { text }, () => field.value === text && (field.value = ""));
};
byId("load-regions").onclick = () => chooseFile("areas-said", "load", {});
byId("clear-areas").onclick = () => confirm(`Remove all ${shown.areas.length} areas?`) && change("areas-said", "remove", {});
byId("area-name").onchange = () => changeEdited("rename", { label: byId("area-name").value });
byId("area-place").onchange = () => changeEdited("reshape", { text: byId("area-place").value });
byId("choose-overlay").onclick = () => chooseFile("editor-said", "overlay", { key: edited });
byId("remove-overlay").onclick = () => changeEdited("remove-overlay");
byId("quantity").onchange = byId("column").onchange = () => changeEdited("overlay", { quantity: byId("quantity").value || null, column: byId("column").value });
for (const field of ["column", "quantity"]) offer(`choose-${field}`, (slot) => edit(Number(slot.dataset.key ?? edited), field));
offer("mark-white", () => {
  if (shown.areas.length) edit(edited ?? shown.areas.at(-1).key, "role");
  say("areas-said", "Draw an area on the white. Then open it in the list, and mark it as the white reference.");
});

// Another tab may change the areas and the marks.
onState(() => {
  if (isLoading || state.revision <= shown.revision) return;
  isLoading = true;
  inTurn(() => loadAreas().finally(() => (isLoading = false)));
});
