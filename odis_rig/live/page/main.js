import { get } from "./api.js";
import { wireBlackCards } from "./black-cards.js";
import { wireCaptureForm } from "./capture-form.js";
import { wireCaptures } from "./captures.js";
import { wireControls } from "./controls.js";
import { byId } from "./dom.js";
import { wireGuide } from "./guide.js";
import { wireLiveColour } from "./live-colour.js";
import { watchCamera } from "./live.js";
import { failure } from "./messages.js";
import { wireStage } from "./stage.js";
import { followState, refresh, state } from "./state.js";
import { showTab, tab } from "./tabs.js";
import { view } from "./view.js";

async function start() {
  const { rig, file } = Object.assign(state, await get("state"));
  byId("subject").textContent = rig?.name ?? file;
  document.title = `${byId("subject").textContent} · odis live`;
  if (rig) {
    byId("folder").textContent = `in ${rig.folder}`;
    byId("rig-simulated").hidden = !rig.simulated;
    byId("tabs").hidden = false;
    for (const wire of [wireControls, wireStage, wireCaptureForm, wireBlackCards, wireGuide, wireLiveColour]) wire();
  }
  wireCaptures();
  showTab(!rig ? "viewer" : view.tab === "viewer" && view.number === null ? "live" : view.tab);
  addEventListener("tabchange", () => (view.tab = tab));
  if (rig) watchCamera();
  await refresh();
  await followState();
}

start().catch(failure("page-said"));
