import { get } from "./api.js";
import { act, hasExposure } from "./controls.js";
import { byId, element } from "./dom.js";
import { failure, offer, say } from "./messages.js";
import { place } from "./stage.js";
import { onState, state } from "./state.js";
import { showTab } from "./tabs.js";

const SLOT = "capture-said";
let calibrationBefore = null;

/** The form's message when there is no other. */
function uncalibrated() {
  if (!state.rig.gives_cubes) return { text: "Captures give no cube until the rig is calibrated.", remedies: ["calibrate"], level: "warning" };
  return !state.guide.in_force.dispersion && { text: "Wavelengths are only nominal until the rig is calibrated.", remedies: ["calibrate"], level: "warning" };
}

/** Shows the planes of a capture, in words and on the stage's track. */
async function showPlanes() {
  const planes = byId("planes").value;
  const found = await get("planes", { planes: planes || "none" }).catch((error) => ({ error }));
  if (planes !== byId("planes").value) return;
  if (found.error) failure(SLOT)(found.error);
  else say(SLOT, uncalibrated());
  byId("where").textContent = found.where ?? "";
  byId("capture").textContent = found.noun ? `Capture a ${found.noun}` : "Capture";
  byId("plane-marks").replaceChildren(...(found.positions_mm ?? []).map((at_mm) => place(element("i"), at_mm)));
}

async function choosePlanes() {
  const choice = (await hasExposure()) && (await act(SLOT, "planes/choose"));
  if (!choice) return;
  byId("planes").value = choice.count;
  await showPlanes();
  say(SLOT, choice.reason);
}

async function capture() {
  showTab("live");
  if (!(await hasExposure())) return;
  const ids = ["scene", "average", "planes", "capture-band", "notes"];
  const [scene, average, planes, band, notes] = ids.map((id) => byId(id).value);
  const saved = await act(SLOT, "capture", { scene, average, planes, band, notes });
  if (!saved) return;
  say(SLOT, { text: `Saved ${saved.file}.`, level: "good", details: saved.notices.join(" ") });
  showTab("viewer");
}

export function wireCaptureForm() {
  Object.assign(byId("planes"), { value: state.rig.planes, max: state.rig.most_planes, oninput: showPlanes });
  byId("auto-planes").onclick = choosePlanes;
  byId("capture-form").onsubmit = (event) => {
    event.preventDefault();
    capture();
  };
  Object.assign(byId("capture-again"), { onclick: capture, hidden: false });
  offer("capture-again", capture);
  onState(() => {
    const calibration = JSON.stringify(state.guide.in_force);
    if (calibration !== calibrationBefore) showPlanes();
    calibrationBefore = calibration;
  });
}
