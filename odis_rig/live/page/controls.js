import { post } from "./api.js";
import { byId, setBusy } from "./dom.js";
import { failure, offer, say } from "./messages.js";
import { onState, refresh, state } from "./state.js";
import { showTab, tab } from "./tabs.js";

/** Asks the rig for something, and says in `slot` why it failed. Gives undefined if it did. */
export async function act(slot, name, body) {
  say(slot, null);
  const answer = await post(name, body).catch(failure(slot));
  await refresh();
  return answer;
}

let shownExposure = null;
/** Exposure changes are queued, so that a click uses the time that was typed just before it. */
let exposureSettled = Promise.resolve();
const afterExposure = (task) => (exposureSettled = exposureSettled.then(task));

/** Whether the exposure in the field is the one in force. */
export async function hasExposure() {
  await exposureSettled;
  if (!byId("exposure").validity.valid) byId("exposure").focus();
  return byId("exposure").validity.valid;
}

const expose = (exposure) =>
  afterExposure(async () => {
    const refused = (await act("exposure-said", "exposure", { exposure })) === undefined && exposure !== "auto";
    byId("exposure").setCustomValidity(refused ? "Give an exposure such as 500ms." : "");
    if (!refused) byId("exposure").value = state.rig.exposure;
  });

function showControls() {
  const { exposure, activity } = state.rig;
  if (exposure !== shownExposure) byId("exposure").value = exposure;
  shownExposure = exposure;
  for (const button of document.querySelectorAll("[data-when-idle]")) setBusy(button, Boolean(activity));
  setBusy(byId("auto"), Boolean(activity) && !state.guide.prompt);
}

export const stop = () => act("page-said", "stop");

export function wireControls() {
  const scale = (factor) => afterExposure(() => byId("exposure").validity.valid && act("exposure-said", "exposure/scale", { factor }));
  byId("stop").onclick = stop;
  // Whatever Esc closes or cancels, such as a menu, prevents its default first.
  addEventListener("keydown", (event) => event.key === "Escape" && !(event.repeat || event.defaultPrevented || event.isComposing) && stop());
  byId("exposure-form").onsubmit = (event) => event.preventDefault();
  byId("exposure").onchange = () => expose(byId("exposure").value);
  byId("shorter").onclick = () => scale(0.5);
  byId("longer").onclick = () => scale(2);
  byId("auto").onclick = () => expose("auto");
  offer("meter", () => {
    if (tab !== "calibrate") showTab("live");
    expose("auto");
  });
  onState(showControls);
  byId("stop").hidden = false;
}
