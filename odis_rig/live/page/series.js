import { byId, figures } from "./dom.js";

const MINUTES_FROM_S = 600;
const stem = ({ file }) => file.replace(/\d+(?=\D*$)/, "");
let members = [];

/** The listed captures of the series that this one belongs to, by their numbers. */
export function seriesOf(captures, one) {
  const isMember = (other) => one.place_in_series && other.place_in_series && !other.gone && stem(other) === stem(one);
  const numbers = [...captures.keys()].filter((number) => isMember(captures[number]));
  return numbers.sort((first, second) => captures[first].place_in_series - captures[second].place_in_series);
}

export function showSeries(captures, numbers, opened) {
  members = numbers;
  byId("series").hidden = members.length < 2;
  if (members.length < 2) return;
  const at = members.indexOf(opened);
  const elapsed_s = (new Date(captures[opened].time) - new Date(captures[members[0]].time)) / 1000;
  const elapsed = elapsed_s < MINUTES_FROM_S ? `${figures(elapsed_s)} s` : `${figures(elapsed_s / 60)} min`;
  const text = `${at + 1} of ${members.length}${Number.isNaN(elapsed_s) ? "" : ` · ${elapsed}`}`;
  Object.assign(byId("time"), { max: members.length - 1, value: at, ariaValueText: text });
  byId("elapsed").textContent = text;
}

export function wireSeries(step) {
  byId("time").oninput = () => step(members[byId("time").value]);
}
