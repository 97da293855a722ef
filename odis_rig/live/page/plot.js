import { byId, figures, svgElement } from "./dom.js";

const MARGIN = { left: 52, right: 14, top: 42, bottom: 26 };
const TICK_NM = 50;
const TICK_GAP_PX = 24;

function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= least);
}

/** `curves` holds {spectrum, colour}; `band` is marked. Returns the highest value, or `least`. */
export function drawPlot(cube, curves, band, least) {
  const plot = byId("plot");
  const { width, height } = plot.getBoundingClientRect();
  const [left, right, top, bottom] = [MARGIN.left, width - MARGIN.right, MARGIN.top, height - MARGIN.bottom];
  const wavelengths = cube.wavelengths_nm;
  const border = (at, side) => wavelengths.at(at) + (side * cube.widths_nm.at(at)) / 2;
  const [first, last] = [border(0, -1), border(-1, 1)];
  const edge = (spectrum, sign) => spectrum.mean.map((value, at) => Math.max(value + sign * (spectrum.band_errors?.[at] ?? spectrum.expected_error ?? 0), 0));
  const tops = curves.map(({ spectrum }) => Math.max(...edge(spectrum, 1), ...(spectrum.comparison?.values ?? [])));
  const reached = Math.max(least, ...tops);
  const highest = reached || 1;
  const step = roundStep(highest / Math.max((bottom - top) / TICK_GAP_PX, 2));
  const steps = Math.ceil(highest / step);
  const x = (nm) => left + ((right - left) * (nm - first)) / (last - first);
  const y = (value) => bottom - ((bottom - top) * value) / (steps * step);
  const points = (values) => values.flatMap((value, at) => (value === null ? [] : `${x(wavelengths[at])},${y(value)}`));
  const text = (label, atX, atY, anchor) => svgElement("text", { x: atX, y: atY, "text-anchor": anchor }, label);

  const parts = [text(`${cube.unit}, ${cube.wavelength_scale} wavelengths`, left, 16, "start")];
  cube.weak.forEach((weak, at) => {
    if (weak) parts.push(svgElement("path", { class: "weak", d: `M${x(border(at, -1))},${top}H${x(border(at, 1))}V${bottom}H${x(border(at, -1))}z` }));
  });
  for (let tick = 0; tick <= steps; tick++) {
    parts.push(svgElement("path", { class: "grid", d: `M${left},${y(tick * step)}H${right}` }));
    if (curves.length) parts.push(text(figures(tick * step), left - 6, y(tick * step) + 4, "end"));
  }
  for (let nm = Math.ceil(first / TICK_NM) * TICK_NM; nm <= last; nm += TICK_NM) {
    parts.push(nm + TICK_NM / 5 > last ? text(`${nm} nm`, x(nm) + MARGIN.right / 2, height - 9, "end") : text(nm, x(nm), height - 9, "middle"));
  }
  parts.push(svgElement("path", { class: "cursor", d: `M${x(wavelengths[band])},${top}V${bottom}` }));
  const keys = new Set();
  for (const { spectrum, colour } of curves) {
    const line = (kind, values) => svgElement("polyline", { class: kind, stroke: colour, points: points(values).join(" ") });
    if (spectrum.expected_error !== null) {
      const envelope = [...points(edge(spectrum, 1)), ...points(edge(spectrum, -1)).reverse()];
      parts.push(svgElement("polygon", { class: "envelope", fill: colour, points: envelope.join(" ") }));
      keys.add("shade: ± expected error");
    }
    parts.push(line(spectrum.inferred ? "spectrum inferred" : "spectrum", spectrum.mean));
    if (spectrum.inferred) keys.add("dotted: inferred");
    if (spectrum.comparison) {
      parts.push(line("reference", spectrum.comparison.values));
      keys.add(`dashed: spectrometer${spectrum.comparison.scaled ? ", scaled" : ""}`);
    }
  }
  parts.push(text([...keys].join(" · "), left, 30, "start"));
  if (!curves.length) parts.push(text("The spectra of measured areas appear here.", (left + right) / 2, (top + bottom) / 2 - 6, "middle"));
  plot.replaceChildren(...parts);
  return reached;
}
