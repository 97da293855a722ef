import { post } from "./api.js";
import { act, hasExposure, stop } from "./controls.js";
import { byId, untilVisible } from "./dom.js";
import { messageOf, say } from "./messages.js";
import { showTab, tab } from "./tabs.js";
import { inTurn, LIVE, shown, view } from "./view.js";
import { cover, openCube, showCubeBar } from "./viewer.js";

function setRunning(running) {
  shown.oscillates = running;
  byId("end-colour").hidden = !running;
  showCubeBar();
}

/** The next picture is asked for only when the last one is on screen. */
async function showStrokes() {
  while (shown.oscillates) {
    await untilVisible();
    if (view.number !== LIVE || tab === "calibrate") return end();
    try {
      const { stroke } = await post("colour/next");
      if (stroke && view.number === LIVE) openCube({ number: LIVE, version: 0, created: stroke }, { follows: true });
    } catch (error) {
      if (error.isOffline) return;
      if (view.number === LIVE) cover(messageOf(error));
    }
    await inTurn(() => {});
  }
}

const halt = () => post("stop", {}, { keepalive: true }).catch(() => {});

async function start() {
  if (!(await hasExposure())) return;
  say("viewer-said", null);
  openCube({ number: LIVE, version: 0, created: null });
  setRunning(true);
  showTab("viewer");
  showStrokes();
  const fault = await post("colour/run").catch((error) => {
    if (error.isOffline) halt(); // A page that closes may lose this request before its "pagehide".
    return messageOf(error);
  });
  setRunning(false);
  if (view.number !== LIVE) return;
  if (shown.cube) say("viewer-said", fault);
  else cover(fault ?? "Live colour has ended.");
}

const end = () => stop().then(() => act("stage-said", "plane", { plane: "conjugate" }));

export function wireLiveColour() {
  byId("live-colour").onclick = start;
  byId("end-colour").onclick = end;
  addEventListener("pagehide", () => shown.oscillates && halt());
}
