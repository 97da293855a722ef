import { get } from "./api.js";
import { offerSimulatedCards } from "./black-cards.js";
import { isReconstructing, showCaptures, wireCaptures } from "./captures.js";
import { showRig, wireControls } from "./controls.js";
import { byId, say, sayFailure, sleep, untilVisible } from "./dom.js";
import { watchCamera } from "./live.js";

const STATE_PERIOD_MS = 250;
let outOfTouch = false;
let refreshed = Promise.resolve();

function show(state) {
  if (state.rig) showRig(state.rig);
  showCaptures(state);
}

async function fetchState() {
  try {
    show(await get("state"));
    if (outOfTouch) say("");
    outOfTouch = false;
  } catch (error) {
    outOfTouch = true;
    byId("position").textContent = "–";
    sayFailure(error);
  }
}

/** One at a time, so that no answer overtakes another. */
const refresh = () => (refreshed = refreshed.then(fetchState));

async function start() {
  const state = await get("state");
  const { rig } = state;
  byId("subject").textContent = rig?.name ?? state.file;
  document.title = `${byId("subject").textContent} · odis live`;
  show(state);
  wireCaptures(refresh);
  if (rig) {
    Object.assign(byId("folder"), { textContent: `in ${rig.folder.split(/[\\/]/).at(-1)}`, title: rig.folder });
    byId("rig-simulated").hidden = !rig.simulated;
    offerSimulatedCards(rig.simulated_cards);
    wireControls(refresh);
    watchCamera();
  }
  for (;;) {
    await sleep(STATE_PERIOD_MS);
    await untilVisible();
    if (rig || isReconstructing()) await refresh();
  }
}

start().catch(sayFailure);
