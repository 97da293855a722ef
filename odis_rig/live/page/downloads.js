import { post } from "./api.js";
import { byId, element, say } from "./dom.js";
import { inTurn, request, shown } from "./view.js";

const FIGURES = { PNG: "png", PDF: "pdf", SVG: "svg" };
const URL_LIFE_MS = 60_000;
const menu = byId("downloads");

function closeMenu() {
  menu.open = false;
  menu.firstElementChild.focus();
}

function download(what, body) {
  closeMenu();
  say("Preparing the download…");
  inTurn(async () => {
    const { blob, name } = await post(`download/${what}`, body);
    const link = element("a", { href: URL.createObjectURL(blob), download: name });
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), URL_LIFE_MS);
    say(`Downloaded ${name}.`);
  });
}

function row(what, title, formats, body = (suffix) => ({ view: request(), suffix })) {
  const buttons = Object.entries(formats).map(([text, format]) =>
    element("button", { ariaLabel: `${title} as ${text}`, onclick: () => download(what, body(format)) }, text),
  );
  return menu.lastElementChild.appendChild(element("div", { className: "row" }, element("span", {}, title), ...buttons));
}

row("spectra", "Spectra", { CSV: "csv", ...FIGURES });
const series = row("series", "Whole series", { CSV: "csv", ...FIGURES });
const map = row("map", "Map", { CSV: "csv", ...FIGURES, "OME-TIFF": "ome.tiff" });
row("regions", "Regions", { JSON: "regions.json", ImageJ: "RoiSet.zip" }, (name) => ({ name }));
series.hidden = true;

export const offerSeriesDownload = () => (series.hidden = false);

export const showDownloads = () => (map.hidden = !shown.map);

menu.onkeydown = ({ key }) => {
  if (key === "Escape") closeMenu();
};
for (const name of ["pointerdown", "focusin"]) addEventListener(name, ({ target }) => menu.contains(target) || (menu.open = false));
