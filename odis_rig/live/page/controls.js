import { get, post } from "./api.js";
import { byId, element, say, sayFailure, setBusy, setHidden, showText } from "./dom.js";
import { camera } from "./live.js";

const PLANES = ["conjugate", "defocused"];
let rig = null;

function place(mark, at_mm) {
  const [low_mm, high_mm] = rig.limits_mm;
  mark.style.left = `${100 * Math.min(Math.max((at_mm - low_mm) / (high_mm - low_mm), 0), 1)}%`;
  return mark;
}

/** Where a capture would stop, in words and on the stage's track. */
async function showPlanes() {
  const planes = byId("planes").value;
  const found = await get("planes", { planes: planes || 0 }).catch((error) => ({ where: error.message }));
  if (planes !== byId("planes").value) return;
  byId("where").textContent = found.where;
  byId("where").classList.toggle("fault", !found.noun);
  byId("capture").textContent = found.noun ? `Capture a ${found.noun}` : "Capture";
  byId("plane-marks").replaceChildren(...(found.positions_mm ?? []).map((at_mm) => place(element("i"), at_mm)));
}

export function showRig(state) {
  if (state.exposure !== rig?.exposure) byId("exposure").value = state.exposure;
  rig = state;
  const { position_mm, plane, fault } = rig.stage;
  const known = position_mm !== null;
  const [low_mm, high_mm] = rig.limits_mm;
  byId("activity").textContent = rig.activity ? `${rig.activity}…` : "";
  byId("position").textContent = known ? `${position_mm.toFixed(3)} mm` : fault ? "no answer" : "not homed";
  byId("track").title = `The soft limits are ${low_mm} to ${high_mm} mm.`;
  byId("carriage").hidden = !known;
  place(byId("carriage"), position_mm);
  for (const name of PLANES) {
    place(byId(`${name}-mark`), rig[`${name}_mm`]);
    byId(name).title = `Go to ${rig[`${name}_mm`].toFixed(3)} mm`;
    byId(name).setAttribute("aria-pressed", name === plane);
  }
  showText(byId("stage-fault"), fault);
  setHidden(byId("home"), known || Boolean(fault), byId("conjugate"));
  setHidden(byId("reconnect"), !(fault || camera.failing), byId("conjugate"));
  for (const button of document.querySelectorAll("[data-when-idle]")) setBusy(button, Boolean(rig.activity));
}

/** `refresh` fetches the state, so that an action shows before the next regular look. */
export function wireControls(refresh) {
  async function act(name, body) {
    say("");
    const answer = await post(name, body).catch(sayFailure);
    await refresh();
    return answer;
  }
  /** A time that was typed just before a click is the one meant, so these wait for each other. */
  let exposureSettled = Promise.resolve();
  const afterExposure = (task) => (exposureSettled = exposureSettled.then(task));
  const expose = (exposure) =>
    afterExposure(async () => {
      const refused = (await act("exposure", { exposure })) === undefined && exposure !== "auto";
      byId("exposure").setCustomValidity(refused ? "Give an exposure such as 500ms." : "");
      if (!refused) byId("exposure").value = rig.exposure;
    });
  const scaleExposure = (factor) => afterExposure(() => byId("exposure").reportValidity() && act("exposure/scale", { factor }));
  const jog = (sign) => act("jog", { step_mm: sign * byId("step").value });
  const stop = () => post("stop").then(() => say("Stopped."), sayFailure).then(refresh);

  byId("stop").onclick = stop;
  addEventListener("keydown", (event) => event.key === "Escape" && !event.repeat && stop());
  byId("exposure-form").onsubmit = (event) => event.preventDefault();
  byId("exposure").onchange = () => expose(byId("exposure").value);
  byId("shorter").onclick = () => scaleExposure(0.5);
  byId("longer").onclick = () => scaleExposure(2);
  byId("auto").onclick = () => expose("auto");
  for (const plane of PLANES) byId(plane).onclick = () => act("plane", { plane });
  byId("jog-down").onclick = () => jog(-1);
  byId("jog-up").onclick = () => jog(1);
  byId("reconnect").onclick = () => act("reconnect");
  byId("home").onclick = () => {
    if (confirm("Homing ignores the soft limits. Is the stage's whole travel clear?")) act("home");
  };
  byId("planes").oninput = showPlanes;
  byId("capture-form").onsubmit = async (event) => {
    event.preventDefault();
    await exposureSettled;
    if (!byId("exposure").reportValidity()) return;
    const ids = ["scene", "average", "planes", "capture-band", "notes"];
    const [scene, average, planes, band, notes] = ids.map((id) => byId(id).value);
    const saved = await act("capture", { scene, average, planes, band, notes });
    if (saved) say([`Saved ${saved.file}.`, ...saved.notices].join(" "));
  };
  Object.assign(byId("planes"), { value: rig.planes, max: rig.most_planes });
  showPlanes();
  byId("stop").hidden = byId("controls").hidden = false;
}
