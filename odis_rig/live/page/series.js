import { byId, figures, showValue } from "./dom.js";
import { state } from "./state.js";
import { look, shown, showsTime, view } from "./view.js";

const MINUTES_FROM_S = 600;

/** The numbers of the listed captures in the opened one's series, in order. A single capture gives its own number. */
function members() {
  const { captures } = state;
  const opened = captures[view.number];
  if (!opened?.series) return opened ? [view.number] : [];
  const numbers = [...captures.keys()].filter((number) => captures[number].series === opened.series && !captures[number].gone);
  return numbers.sort((first, second) => captures[first].place_in_series - captures[second].place_in_series);
}

export function showSeries() {
  const series = (shown.series = members());
  byId("series").hidden = byId("plot-choices").hidden = series.length < 2;
  if (series.length < 2) return;
  [byId("plot-spectra").ariaPressed, byId("plot-time").ariaPressed] = [!showsTime(), showsTime()];
  byId("track-quantity").hidden = !showsTime();
  showValue(byId("track-quantity"), view.track);
  const at = series.indexOf(view.number);
  const elapsed_s = (new Date(state.captures[view.number].time) - new Date(state.captures[series[0]].time)) / 1000;
  const elapsed = elapsed_s < MINUTES_FROM_S ? `${figures(elapsed_s)} s` : `${figures(elapsed_s / 60)} min`;
  const text = `${at + 1} of ${series.length}${Number.isNaN(elapsed_s) ? "" : ` · ${elapsed}`}`;
  Object.assign(byId("time"), { max: series.length - 1, value: at, ariaValueText: text });
  byId("elapsed").textContent = text;
}

export function wireSeries(step) {
  byId("time").oninput = () => step(shown.series[byId("time").value]);
  byId("plot-spectra").onclick = () => look({ againstTime: false });
  byId("plot-time").onclick = () => look({ againstTime: true });
  byId("track-quantity").onchange = () => look({ track: byId("track-quantity").value });
}
