import { byId, figures, svgElement } from "./dom.js";

const MARGIN = { left: 46, right: 14, top: 22, bottom: 20 };
const TICK_NM = 50;
const TICK_GAP_PX = 24;

/** The expected error where the cube has one, and else the spread between an area's pixels. */
export const halfWidth = (spectrum, band) => spectrum.expected_error ?? spectrum.spread[band];

function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= least);
}

/** `curves` holds {spectrum, colour}; `band` is marked. */
export function drawPlot(cube, curves, band) {
  const plot = byId("plot");
  const { width, height } = plot.getBoundingClientRect();
  const [left, right, top, bottom] = [MARGIN.left, width - MARGIN.right, MARGIN.top, height - MARGIN.bottom];
  const wavelengths = cube.wavelengths_nm;
  const border = (at, side) => wavelengths.at(at) + (side * cube.widths_nm.at(at)) / 2;
  const [first, last] = [border(0, -1), border(-1, 1)];
  const edge = (spectrum, sign) => spectrum.mean.map((value, at) => Math.max(value + sign * halfWidth(spectrum, at), 0));
  const highest = Math.max(0, ...curves.flatMap(({ spectrum }) => edge(spectrum, 1))) || 1;
  const step = roundStep(highest / Math.max((bottom - top) / TICK_GAP_PX, 2));
  const steps = Math.ceil(highest / step);
  const x = (nm) => left + ((right - left) * (nm - first)) / (last - first);
  const y = (value) => bottom - ((bottom - top) * value) / (steps * step);
  const points = (values) => values.map((value, at) => `${x(wavelengths[at])},${y(value)}`);
  const text = (label, atX, atY, anchor) => svgElement("text", { x: atX, y: atY, "text-anchor": anchor }, label);

  const unit = cube.relative_to ? `${cube.unit} relative to ${cube.relative_to}` : cube.unit;
  const parts = [text(`${unit}, ${cube.wavelength_scale} wavelengths`, left, 11, "start")];
  cube.weak.forEach((weak, at) => {
    if (weak) parts.push(svgElement("path", { class: "weak", d: `M${x(border(at, -1))},${top}H${x(border(at, 1))}V${bottom}H${x(border(at, -1))}z` }));
  });
  for (let tick = 0; tick <= steps; tick++) {
    parts.push(svgElement("path", { class: "grid", d: `M${left},${y(tick * step)}H${right}` }));
    if (curves.length) parts.push(text(figures(tick * step), left - 6, y(tick * step) + 4, "end"));
  }
  for (let nm = Math.ceil(first / TICK_NM) * TICK_NM; nm <= last; nm += TICK_NM) {
    parts.push(nm + TICK_NM / 5 > last ? text(`${nm} nm`, x(nm) + MARGIN.right, height - 4, "end") : text(nm, x(nm), height - 4, "middle"));
  }
  parts.push(svgElement("path", { class: "cursor", d: `M${x(wavelengths[band])},${top}V${bottom}` }));
  for (const { spectrum, colour } of curves) {
    const envelope = [...points(edge(spectrum, 1)), ...points(edge(spectrum, -1)).reverse()];
    parts.push(
      svgElement("polygon", { class: "envelope", fill: colour, points: envelope.join(" ") }),
      svgElement("polyline", { class: "spectrum", stroke: colour, points: points(spectrum.mean).join(" ") }),
    );
  }
  const shade = cube.has_error ? "± expected error" : "± spread between pixels";
  parts.push(text(curves.length ? shade : "", right, 11, "end"));
  plot.replaceChildren(...parts);
}
