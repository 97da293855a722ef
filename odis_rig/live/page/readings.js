import { byId, showText } from "./dom.js";
import { state } from "./state.js";

const TRACE_LENGTH = 60;
const HEAVY_CLIPPING = 0.002;
const STEADY_READINGS = 3;
const median = (values) => values.toSorted((first, second) => first - second)[values.length >> 1];

/** A number, its recent history, and the best reading so far. */
class Meter {
  #history = [];
  #trusted = [];
  #best = null;

  constructor(id, { unit, pick, leastSpan }) {
    Object.assign(this, { figure: byId(id), unit, pick, leastSpan });
    this.figure.querySelector("button").onclick = () => this.forget();
  }

  forget() {
    [this.#history, this.#trusted, this.#best] = [[], [], null];
  }

  /** Only the median of a few trusted readings in a row can be the best, so that noise sets none. */
  show(value, { isDim, mayBeBest = true }) {
    const part = (selector) => this.figure.querySelector(selector);
    const format = (number) => `${number.toFixed(2).replace("-", "−")}${this.unit}`;
    this.#trusted = mayBeBest && !isDim && value !== undefined ? [...this.#trusted.slice(1 - STEADY_READINGS), value] : [];
    if (this.#trusted.length === STEADY_READINGS) this.#best = this.pick(this.#best ?? median(this.#trusted), median(this.#trusted));
    part("output").textContent = value === undefined ? (isDim ? "too dark" : "no detail") : format(value);
    showText(part("button"), this.#best === null ? null : `best ${format(this.#best)} ↺`);
    if (value !== undefined && !isDim) this.#history = [...this.#history.slice(1 - TRACE_LENGTH), value];
    const [low, high] = [Math.min, Math.max].map((end) => end(...this.#history, this.#best ?? this.#history[0]));
    const y = (number) => 50 - (80 * (number - (low + high) / 2)) / Math.max(high - low, this.leastSpan);
    const x = (at) => 100 - (100 * (this.#history.length - 1 - at)) / (TRACE_LENGTH - 1);
    part(".trace").setAttribute("d", this.#history.map((number, at) => `${at ? "L" : "M"}${x(at)},${y(number)}`).join(""));
    part(".best").setAttribute("d", this.#best === null ? "" : `M0,${y(this.#best)}H100`);
  }
}

const focus = new Meter("focus", { unit: "", pick: Math.max, leastSpan: 0.3 });
const residual = new Meter("residual", { unit: " px", pick: Math.min, leastSpan: 1 });
let meteredBefore = "";

function showHistogram({ counts, clip_dn, clipped_fraction, highlight_share }) {
  const tallest = Math.log1p(Math.max(...counts));
  const bars = counts.map((count, at) => `M${at},100v${(-95 * Math.log1p(count)) / tallest}h1V100z`);
  const [all, clipped] = byId("histogram").children;
  all.setAttribute("d", bars.join(""));
  clipped.setAttribute("d", clipped_fraction ? bars.at(-1) : "");
  byId("clip-level").textContent = `${Math.round(clip_dn)} DN`;
  byId("highlights").textContent = `${Math.round(100 * Math.min(Math.max(highlight_share, 0), 1))}%`;
  const [percent, unknown] = [100 * clipped_fraction, clipped_fraction === null];
  byId("clipped").textContent = unknown ? "unknown" : percent >= 0.01 ? `${percent.toFixed(2)}%` : percent ? "< 0.01%" : "none";
  byId("clipped").title = unknown ? "Until the noise is calibrated, the sensor may clip at this level." : "";
  byId("clipped").dataset.level = unknown ? "warning" : percent >= 0.01 ? "bad" : "";
}

export function showReadings(readings) {
  const { metered, axis, meters, is_dim, is_own, clipped_fraction } = readings;
  showHistogram(readings);
  if (!is_own) return;
  // Clipping makes edges look sharper, so a best reading holds only while that stays the same.
  const conditions = JSON.stringify([metered, axis, state.guide.prompt?.number, clipped_fraction > HEAVY_CLIPPING]);
  if (conditions !== meteredBefore) [focus, residual].forEach((meter) => meter.forget());
  meteredBefore = conditions;
  focus.show(meters?.sharpness, { isDim: is_dim });
  residual.show(meters?.residual_dispersion_px, { isDim: is_dim, mayBeBest: Boolean(axis) });
}
