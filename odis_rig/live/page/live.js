import { get } from "./api.js";
import { showBlackCards, wireBlackCards } from "./black-cards.js";
import { byId, sayFailure, sleep, untilVisible } from "./dom.js";
import { showReadings } from "./readings.js";
import { Viewport } from "./viewport.js";

const SHORTEST_CYCLE_MS = 66;
const IDLE_MS = 200;
const AFTER_FAULT_MS = 1000;
const LIVE_MS = 1000;

export const camera = { failing: false };
/** The frame on screen, with the times when it was asked for and when it came. */
let shown = null;
/** Why no frame is being taken. */
let hindrance = null;

const paused = () => byId("pause").getAttribute("aria-pressed") === "true";

/** A frame is live only if it came quickly, and came just now. */
function showStatus() {
  const now = performance.now();
  const reason = paused() ? "Paused" : hindrance;
  const live = !reason && shown && Math.max(shown.came - shown.asked, now - shown.came) < LIVE_MS;
  const age = shown && `This frame of ${shown.exposure} began ${Math.ceil((now - shown.asked) / 1000)} s ago`;
  const text = live ? shown.size : (reason ?? `Exposing… ${age ?? ""}`);
  Object.assign(byId("live-status"), { textContent: text, title: text });
  byId("live-title").textContent = live || !shown ? "Live" : "Last frame";
  byId("live").classList.toggle("stale", !live);
}

/** Returns how long to rest before the next frame. */
async function showFrame(viewport) {
  const asked = performance.now();
  const inView = viewport.visible;
  const frame = await get("frame", { stretch: byId("stretch").checked, cards: byId("show-cards").checked, ...inView });
  hindrance = frame ? null : "The camera is in use";
  if (!frame) return IDLE_MS;
  const { bitmap, readings } = frame;
  const { metered, exposure } = readings;
  const cropped = inView && (metered.width < inView.width || metered.height < inView.height);
  shown = { asked, came: performance.now(), exposure, size: `${bitmap.width} × ${bitmap.height} px` };
  showStatus();
  viewport.show(bitmap);
  viewport.outline([...(cropped ? [{ area: metered, colour: "#bfbab077" }] : []), ...showBlackCards(readings.forecast)]);
  showReadings(readings);
  return SHORTEST_CYCLE_MS - (performance.now() - asked);
}

/** One frame at a time, and only while someone looks: a slow page gets fewer, never older ones. */
export async function watchCamera() {
  const viewport = new Viewport(byId("live-view"), "The live picture. Plus and minus zoom, and the arrows pan.");
  wireBlackCards();
  byId("pause").onclick = () => byId("pause").setAttribute("aria-pressed", !paused());
  setInterval(showStatus, IDLE_MS);
  byId("live").hidden = false;
  for (;;) {
    await untilVisible();
    if (paused()) {
      await sleep(IDLE_MS);
      continue;
    }
    try {
      await sleep(await showFrame(viewport));
      camera.failing = false;
    } catch (error) {
      if (!camera.failing) sayFailure(error);
      camera.failing = true;
      hindrance = error.message;
      await sleep(AFTER_FAULT_MS);
    }
  }
}
