import { post } from "./api.js";
import { byId, showText, withError } from "./dom.js";
import { inTurn, isMap, request, shown, view } from "./view.js";

let pixel = null;
let waiting = false;

function valueText(found) {
  if (found.withheld) return "not measured";
  const value = found.class ?? (found.mean === undefined ? "no value" : withError(found.mean, found.error, found.unit));
  const band = isMap() || view.layer === "error" ? "" : ` at ${shown.cube.wavelengths_nm[view.band]} nm`;
  return `${value}${band}${found.inferred ? ", inferred" : ""}`;
}

const show = (value = "") => showText(byId("pointer"), pixel && `x ${pixel.x}, y ${pixel.y}${value && `: ${value}`}`);

/** Asks for the value under the pointer. A pointer that moves fast skips pixels, and queues none. */
export function probe() {
  if (waiting || !pixel || !shown.cube) return;
  waiting = true;
  inTurn(async () => {
    waiting = false;
    const asked = pixel;
    const found = asked && (await post("probe", { view: { ...request(), band: view.band }, ...asked }).catch(() => null));
    if (found && asked === pixel && shown.cube) show(valueText(found));
  });
}

export function pointAt(place) {
  if (place?.x === pixel?.x && place?.y === pixel?.y) return;
  pixel = place && { x: place.x, y: place.y };
  show();
  probe();
}
