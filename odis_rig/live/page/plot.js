import { byId, figures, roundStep, svgElement } from "./dom.js";

const MARGIN = { left: 50, right: 16, top: 44, bottom: 24 };
const TICK_GAP_PX = { x: 70, y: 26 };
const MINUTES_FROM_S = 600;

/** Axes for values from `low` to `high`, along `first` to `last` of `unit`. */
function axes({ first, last, unit, leastStep = 0, low, high, title, empty }) {
  const { width, height } = byId("plot").getBoundingClientRect();
  const [left, right, top, bottom] = [MARGIN.left, Math.max(width - MARGIN.right, 100), MARGIN.top, Math.max(height - MARGIN.bottom, 100)];
  const step = roundStep((high - low || Math.abs(high) || 1) / Math.max((bottom - top) / TICK_GAP_PX.y, 2));
  const lowest = Math.floor(low / step);
  const highest = Math.max(Math.ceil(high / step), lowest + 1);
  const x = (along) => left + ((right - left) * (along - first)) / (last - first || 1);
  const y = (value) => bottom - ((bottom - top) * (value / step - lowest)) / (highest - lowest);
  const text = (label, atX, atY, anchor) => svgElement("text", { x: atX, y: atY, "text-anchor": anchor }, label);
  const parts = [text(title, 4, 14, "start")];
  for (let tick = lowest; tick <= highest; tick++) {
    parts.push(svgElement("path", { class: "grid", d: `M${left},${y(tick * step)}H${right}` }));
    if (!empty) parts.push(text(String(Number((tick * step).toPrecision(6))), left - 6, y(tick * step) + 4, "end"));
  }
  const along = Math.max(roundStep((last - first || 1) / ((right - left) / TICK_GAP_PX.x)), leastStep);
  for (let tick = Math.ceil(first / along); tick * along <= last; tick++) {
    const [isLast, at] = [(tick + 1) * along > last, x(tick * along)];
    const label = `${figures(tick * along)}${isLast ? ` ${unit}` : ""}`;
    parts.push(isLast && at > right - TICK_GAP_PX.x / 2 ? text(label, at + MARGIN.right - 2, height - 6, "end") : text(label, at, height - 6, "middle"));
  }
  if (empty) parts.push(text(empty, (left + right) / 2, (top + bottom) / 2 - 6, "middle"));
  return {
    parts,
    points: (places, values) => values.flatMap((value, at) => (value === null ? [] : `${x(places[at])},${y(value)}`)),
    span: (kind, from, to) => svgElement("path", { class: kind, d: `M${x(from)},${top}H${x(to)}V${bottom}H${x(from)}z` }),
    cursor: (at) => svgElement("path", { class: "cursor", d: `M${x(at)},${top}V${bottom}` }),
    key: (words) => text([...words].join(" · "), 4, 31, "start"),
  };
}

const line = (kind, colour, points) => svgElement("polyline", { class: kind, stroke: colour, points: points.join(" ") });
const envelope = (colour, upper, lower) => svgElement("polygon", { class: "envelope", fill: colour, points: [...upper, ...lower.reverse()].join(" ") });

/** Beside a highlighted curve, the others are faint. */
function group(curves, curve, parts) {
  return svgElement("g", { class: curve.highlighted ? "highlighted" : curves.some((one) => one.highlighted) ? "faint" : "" }, ...parts);
}

/** `curves` holds {spectrum, colour, highlighted}; `band` is marked. Returns the highest value, or `least`. */
export function drawSpectra(cube, curves, band, least) {
  const wavelengths = cube.wavelengths_nm;
  const border = (at, side) => wavelengths.at(at) + (side * cube.widths_nm.at(at)) / 2;
  const edge = (spectrum, sign) => spectrum.mean.map((value, at) => Math.max(value + sign * (spectrum.band_errors?.[at] ?? spectrum.expected_error ?? 0), 0));
  const high = Math.max(least, ...curves.map(({ spectrum }) => Math.max(...edge(spectrum, 1), ...(spectrum.comparison?.values ?? []))));
  const title = `${cube.unit}, ${cube.wavelength_scale} wavelengths`;
  const empty = !curves.length && "The spectra of measured areas appear here.";
  const plot = axes({ first: border(0, -1), last: border(-1, 1), unit: "nm", low: 0, high: high || 1, title, empty });
  const points = (values) => plot.points(wavelengths, values);
  const weak = cube.weak.flatMap((isWeak, at) => (isWeak ? plot.span("weak", border(at, -1), border(at, 1)) : []));
  const words = new Set();
  const groups = curves.map((curve) => {
    const { spectrum, colour } = curve;
    const parts = [line(spectrum.inferred ? "spectrum inferred" : "spectrum", colour, points(spectrum.mean))];
    if (spectrum.expected_error !== null) {
      parts.unshift(envelope(colour, points(edge(spectrum, 1)), points(edge(spectrum, -1))));
      words.add("± expected error");
    }
    if (spectrum.inferred) words.add("dotted: inferred");
    if (spectrum.comparison) {
      parts.push(line("reference", colour, points(spectrum.comparison.values)));
      words.add(`dashed: file${spectrum.comparison.scaled ? ", scaled" : ""}`);
    }
    return group(curves, curve, parts);
  });
  byId("plot").replaceChildren(...weak, ...plot.parts, plot.cursor(wavelengths[band]), ...groups, plot.key(words));
  return high;
}

/** `curves` holds {values, errors, colour, highlighted}. The cube of capture `number` is marked. */
export function drawTrack({ label, numbers, elapsed_s }, curves, number) {
  const inMinutes = elapsed_s?.at(-1) >= MINUTES_FROM_S;
  const times = elapsed_s?.map((time_s) => (inMinutes ? time_s / 60 : time_s)) ?? numbers.map((_, at) => at + 1);
  const edge = ({ values, errors }, sign) => values.map((value, at) => (value === null ? null : value + sign * errors[at]));
  const reached = curves.flatMap((curve) => [...edge(curve, -1), ...edge(curve, 1)]).filter((value) => value !== null);
  const [low, high] = [Math.min, Math.max].map((end) => reached.reduce((found, value) => end(found, value), reached[0] ?? 0));
  const unit = elapsed_s ? (inMinutes ? "min" : "s") : "cubes";
  const plot = axes({ first: times[0], last: times.at(-1), unit, leastStep: elapsed_s ? 0 : 1, low, high, title: label, empty: !reached.length && "No area was measured." });
  const points = (values) => plot.points(times, values);
  const groups = curves.map((curve) => {
    const { colour, values } = curve;
    const dots = points(values).map((point) => svgElement("path", { class: "dot", stroke: colour, d: `M${point}h0` }));
    return group(curves, curve, [envelope(colour, points(edge(curve, 1)), points(edge(curve, -1))), line("spectrum track", colour, points(values)), ...dots]);
  });
  const marked = numbers.includes(number) ? [plot.cursor(times[numbers.indexOf(number)])] : [];
  byId("plot").replaceChildren(...plot.parts, ...marked, ...groups, plot.key(curves.some(({ errors }) => errors.some(Boolean)) ? ["± expected error"] : []));
}
