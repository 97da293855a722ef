import { act } from "./controls.js";
import { byId, element, figures, roundStep } from "./dom.js";
import { offer, say } from "./messages.js";
import { onState, state } from "./state.js";
import { showTab, tab } from "./tabs.js";

const PLANES = ["conjugate", "defocused"];
const MOST_SCALE_STEPS = 6;
const SLOT = "stage-said";
let obstacle = null;

/** Puts a mark on the stage's track. */
export function place(mark, at_mm) {
  const [low_mm, high_mm] = state.rig.limits_mm;
  mark.style.left = `${100 * Math.min(Math.max((at_mm - low_mm) / (high_mm - low_mm), 0), 1)}%`;
  return mark;
}

function drawScale() {
  const [low_mm, high_mm] = state.rig.limits_mm;
  const step_mm = roundStep((high_mm - low_mm) / MOST_SCALE_STEPS);
  for (let count = Math.ceil(low_mm / step_mm); count * step_mm <= high_mm; count++) {
    byId("track-scale").append(place(element("small", {}, figures(count * step_mm)), count * step_mm));
  }
  byId("track").title = `The soft limits are ${low_mm} to ${high_mm} mm.`;
}

/** Why the stage cannot move, if it cannot. */
export function stageHindrance() {
  const { position_mm, fault } = state.rig.stage;
  if (fault) return { text: "The stage does not answer.", remedies: ["reconnect"], level: "bad", details: fault };
  return position_mm === null && !state.rig.activity ? { text: "The stage is not homed.", remedies: ["home"], level: "warning" } : null;
}

function showStage() {
  const { rig } = state;
  const { position_mm, plane } = rig.stage;
  byId("position").textContent = position_mm === null ? "–" : `${position_mm.toFixed(3)} mm`;
  byId("carriage").hidden = position_mm === null;
  place(byId("carriage"), position_mm);
  for (const name of PLANES) {
    place(byId(`${name}-mark`), rig[`${name}_mm`]);
    byId(name).title = `Go to ${rig[`${name}_mm`].toFixed(3)} mm`;
    byId(name).ariaPressed = name === plane;
  }
  const now = stageHindrance();
  if (now?.text !== obstacle?.text) say(SLOT, now);
  obstacle = now;
}

export function wireStage() {
  const jog = (sign) => act(SLOT, "jog", { step_mm: sign * byId("step").value });
  for (const plane of PLANES) byId(plane).onclick = () => act(SLOT, "plane", { plane });
  byId("jog-down").onclick = () => jog(-1);
  byId("jog-up").onclick = () => jog(1);
  byId("go-to-form").onsubmit = (event) => {
    event.preventDefault();
    act(SLOT, "move", { position_mm: byId("go-to").value.replace(",", ".").replace("−", "-").replace(/ *mm *$/, "") });
  };
  const recover = (slot, name) => {
    if (tab !== "calibrate") showTab("live");
    if (slot) say(slot, null);
    act(tab === "calibrate" ? "step-said" : SLOT, name);
  };
  offer("reconnect", (slot) => recover(slot, "reconnect"));
  offer("home", (slot) => confirm("Homing ignores the soft limits. Is the stage's whole range clear?") && recover(slot, "home"));
  drawScale();
  onState(showStage);
}
