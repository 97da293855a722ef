import { get } from "./api.js";
import { showBlackCards } from "./black-cards.js";
import { byId, showText, sleep, untilVisible } from "./dom.js";
import { failure, say } from "./messages.js";
import { showReadings } from "./readings.js";
import { state } from "./state.js";
import { tab } from "./tabs.js";
import { Viewport } from "./viewport.js";

const SHORTEST_CYCLE_MS = 66;
const IDLE_MS = 200;
const AFTER_FAULT_MS = 1000;
const LIVE_MS = 1000;

/** The frame on screen, with the times when it was asked for and when it came. */
let shown = null;
/** Why no frame is being taken. */
let idleReason = null;
let pointer = null;

const paused = () => byId("pause").ariaPressed === "true";
const inSight = () => byId("live-view").checkVisibility();
const wantsCards = () => (tab === "live" ? byId("show-cards").checked : byId("guide").dataset.step === "cards");

/** A frame is live only if it came quickly, and came just now. */
function showStatus() {
  const now = performance.now();
  const reason = paused() ? "Paused" : idleReason;
  const live = !reason && shown && Math.max(shown.came - shown.asked, now - shown.came) < LIVE_MS;
  const age = shown && `This frame of ${shown.exposure} began ${Math.ceil((now - shown.asked) / 1000)} s ago`;
  const text = !inSight() ? "" : live ? shown.size : (reason ?? `Exposing… ${age ?? ""}`);
  Object.assign(byId("live-status"), { textContent: text, title: text });
  byId("live-title").textContent = !inSight() ? "Result" : live || !shown ? "Live" : "Last frame";
  byId("live").classList.toggle("stale", !live);
}

/** The pixel's value comes with the next frame, so it is shown once the pointer has rested that long. */
function showPointer(probed = null, value_dn = null) {
  const value = pointer && probed?.x === pointer.x && probed?.y === pointer.y && value_dn !== null ? `: ${value_dn} DN` : "";
  showText(byId("live-pointer"), pointer && `x ${pointer.x}, y ${pointer.y}${value}`);
}

/** Returns how long to rest before the next frame. */
async function showFrame(viewport) {
  const [asked, inView, probed, cards] = [performance.now(), viewport.visible, pointer, wantsCards()];
  const probe = probed && { probe_x: probed.x, probe_y: probed.y };
  const frame = await get("frame", { stretch: byId("stretch").checked, cards, shown: shown?.started ?? "", ...inView, ...probe });
  idleReason = frame?.readings.is_own ? null : (state.rig.activity ?? "The camera is in use");
  if (!frame) return IDLE_MS;
  const { bitmap, readings } = frame;
  const { metered, exposure, started } = readings;
  const cropped = inView && (metered.width < inView.width || metered.height < inView.height);
  shown = { asked, came: performance.now(), exposure, started, size: `${bitmap.width} × ${bitmap.height} px` };
  showStatus();
  viewport.show(bitmap);
  const strips = tab === "live" || cards ? showBlackCards(tab === "live" ? "cards-said" : "step-cards-said", readings, cards) : [];
  viewport.outline([...(cropped ? [{ area: metered, colour: "#bfbab077" }] : []), ...strips]);
  showReadings(readings);
  showPointer(probed, readings.probed_dn);
  return (idleReason ? IDLE_MS : SHORTEST_CYCLE_MS) - (performance.now() - asked);
}

/** One frame at a time, and only while someone looks: a slow page gets fewer, never older ones. */
export async function watchCamera() {
  const onPointer = (pixel) => {
    pointer = pixel;
    showPointer();
  };
  const viewport = new Viewport(byId("live-view"), "The live picture. Plus and minus zoom, and the arrows pan.", { onPointer });
  byId("pause").onclick = () => (byId("pause").ariaPressed = !paused());
  setInterval(showStatus, IDLE_MS);
  for (;;) {
    await untilVisible();
    try {
      if (paused() || !inSight()) {
        await sleep(IDLE_MS);
        continue;
      }
      const rest_ms = await showFrame(viewport);
      say("camera-said", null);
      await sleep(rest_ms);
    } catch (error) {
      failure("camera-said")(error);
      idleReason = "The camera gives no frames";
      await sleep(AFTER_FAULT_MS);
    }
  }
}
