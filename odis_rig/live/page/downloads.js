import { post } from "./api.js";
import { byId, element } from "./dom.js";
import { saveDownload } from "./files.js";
import { say } from "./messages.js";
import { refresh } from "./state.js";
import { inTurn, ofCube, request, shown, showsTime, view } from "./view.js";

const FIGURES = { PNG: "png", PDF: "pdf", SVG: "svg" };
const menu = byId("downloads");

function closeMenu() {
  menu.open = false;
  menu.firstElementChild.focus();
}

function download(what, body) {
  closeMenu();
  say("viewer-said", "Preparing the download…");
  inTurn(async () => {
    // The server refuses if its areas are no longer those on this screen.
    const file = await post(`download/${what}`, { ...body, seen: shown.revision }).finally(() => refresh(false));
    saveDownload(file);
    const text = [`Downloaded ${file.name}.`, ...file.notes.map((note) => note.text)].join(" ");
    say("viewer-said", { text, level: file.notes.length ? "warning" : "good", remedies: [...new Set(file.notes.flatMap((note) => note.remedies))] });
  });
}

function row(what, title, formats, body = (suffix) => ({ view: request(), suffix })) {
  const buttons = Object.entries(formats).map(([text, format]) =>
    element("button", { ariaLabel: `${title} as ${text}`, onclick: () => download(what, body(format)) }, text),
  );
  return menu.lastElementChild.appendChild(element("div", { className: "row" }, element("span", {}, title), ...buttons));
}

row("spectra", "Spectra", { CSV: "csv", ...FIGURES }, (suffix) => ({ view: ofCube(), suffix }));
const series = row("series", "Whole series", { CSV: "csv", ...FIGURES }, (suffix) => ({ view: ofCube(), suffix, track: showsTime() ? view.track : null }));
const map = row("map", "Map", { CSV: "csv", ...FIGURES, "OME-TIFF": "ome.tiff" });
row("regions", "Regions", { JSON: "regions.json", ImageJ: "RoiSet.zip" }, (name) => ({ name }));

export function showDownloads() {
  map.hidden = !shown.map;
  series.hidden = shown.series.length < 2;
}

document.addEventListener("keydown", (event) => {
  if (event.key !== "Escape" || !menu.open) return;
  event.preventDefault();
  closeMenu();
});
for (const name of ["pointerdown", "focusin"]) addEventListener(name, ({ target }) => menu.contains(target) || (menu.open = false));
