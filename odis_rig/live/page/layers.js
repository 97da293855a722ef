import { byId, element, figures, showOptions, showValue } from "./dom.js";
import { isMap, look, shown, view } from "./view.js";

const gradient = (stops, opacity) => `linear-gradient(to right, ${stops.map((rgb) => `rgb(${rgb.join(" ")} / ${opacity})`)})`;

function painted(className, background) {
  const made = element("i", { className });
  made.style.background = background;
  return made;
}

/** A legend of classes, or a colour bar with its ends and its unit. */
function scaleParts({ scale, cube }) {
  if (!scale || !cube) return [];
  if (scale.classes) return scale.classes.map(([name, rgb]) => element("span", {}, painted("swatch", `rgb(${rgb})`), name));
  const [low, high] = scale.stops ? [scale.low, scale.high].map(figures) : [cube.wavelengths_nm[0], `${cube.wavelengths_nm.at(-1)} nm`];
  const bar = painted("colour-bar", scale.stops ? gradient(scale.stops, 1) : gradient(cube.band_colours, 0.7));
  return [element("span", {}, low), bar, element("span", {}, high), element("span", { className: "unit", title: scale.unit }, scale.unit)];
}

export function showLayerControls() {
  const { cube, map } = shown;
  byId("scale").replaceChildren(...scaleParts(shown));
  showValue(byId("layer"), view.layer);
  for (const name of ["count", "formula"]) showValue(byId(name), view[name]);
  byId("count").hidden = !["clusters", "components"].includes(view.layer);
  byId("formula").hidden = view.layer !== "quantity";
  byId("band").hidden = byId("wavelength").hidden = isMap();
  byId("part").hidden = !(isMap() && map?.parts.length > 1);
  if (map) showOptions(byId("part"), [...map.parts.entries()], view.part < map.parts.length ? view.part : 0);
  if (!cube) return;
  byId("layer").querySelector('[value="error"]').disabled = !cube.has_error;
  view.band = Math.min(view.band, cube.wavelengths_nm.length - 1);
  const wavelength = `${cube.wavelengths_nm[view.band]} nm${cube.weak[view.band] ? ", weak" : ""}`;
  Object.assign(byId("band"), { max: cube.wavelengths_nm.length - 1, value: view.band, ariaValueText: wavelength });
  byId("band").style.background = gradient(cube.band_colours, 0.7);
  byId("wavelength").textContent = wavelength;
}

byId("layer").onchange = () => look({ layer: byId("layer").value, part: 0 });
byId("band").oninput = () => look({ layer: "band", band: Number(byId("band").value) });
byId("part").onchange = () => look({ part: Number(byId("part").value) });
byId("count").onchange = () => look({ count: byId("count").value });
byId("formula").onchange = () => look({ formula: byId("formula").value, part: 0 });
