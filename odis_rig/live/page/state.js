import { get } from "./api.js";
import { byId, sleep, untilVisible } from "./dom.js";
import { failure, say } from "./messages.js";

const PERIOD_MS = 250;
/** What the server last said of the rig, its calibration and the captures. */
export const state = { rig: null, guide: null, captures: [], revision: null, work: null };
let refreshed = Promise.resolve();

export const onState = (listener) => addEventListener("state", listener);

/** The rig's action, or else the viewer's request, or else the cubes that are being made. */
function showActivity() {
  const { rig, guide, work, captures } = state;
  const shares = captures.map(({ made_share }) => made_share).filter((share) => share !== null);
  const ofCubes = [shares.length > 1 ? `Making cubes, ${shares.length} to go` : "Making the cube", Math.max(...shares)];
  const ofRig = rig?.activity && [guide.prompt ? "Waiting for you" : rig.activity, rig.progress];
  const [label, share] = ofRig || work || (shares.length ? ofCubes : []);
  byId("activity").textContent = label ? `${label}…` : "";
  byId("progress").hidden = !label || Boolean(guide?.prompt);
  if (share) byId("progress").value = share;
  else byId("progress").removeAttribute("value");
}

async function fetchState(whole) {
  const pulse = whole ? null : await get("pulse");
  Object.assign(state, pulse?.revision === state.revision ? pulse : await get("state"));
  say("offline-said", null);
  showActivity();
  dispatchEvent(new Event("state"));
}

function lostTouch(error) {
  byId("position").textContent = "–";
  failure("offline-said")(error);
}

/** One at a time, so that no answer overtakes another. */
export const refresh = (whole = true) => (refreshed = refreshed.then(() => fetchState(whole)).catch(lostTouch));

export async function followState() {
  for (;;) {
    await sleep(PERIOD_MS);
    await untilVisible();
    await refresh(Boolean(state.rig) || state.captures.some(({ reconstructing }) => reconstructing));
  }
}
