import { post } from "./api.js";
import { blackCards } from "./black-cards.js";
import { byId, element, setHidden } from "./dom.js";
import { uploadOf } from "./files.js";
import { failure, messageOf, offer, say } from "./messages.js";
import { stageHindrance } from "./stage.js";
import { onState, refresh, state } from "./state.js";
import { resultOf, showResult, wireResults } from "./step-result.js";
import { ageText, PICTURE_LABELS, STEPS } from "./steps.js";
import { showTab, tab } from "./tabs.js";
import { shown } from "./view.js";

const NAMES = Object.keys(STEPS);
const rows = {};
let step = null;
/** Why the step could not start. */
let refusal = null;
let lastPrompt = null;

const stored = (name) => (name === "datasheet" ? state.guide.datasheet : state.guide.in_force[name]);
const routines = () => Object.keys(state.guide.in_force);
const firstOpen = () => routines().find((name) => !stored(name)) ?? routines().find((name) => !stored(name).good) ?? "cards";

function openStep(name) {
  if (!state.guide.running) {
    [step, refusal] = [name, null];
    byId("show-plot").checked = true;
    say("step-cards-said", null);
  }
  showTab("calibrate");
  showGuide();
}

function statusOf(name) {
  const found = stored(name);
  if (state.guide.running === name) return ["Running", "warning"];
  if (name === "cards") return blackCards.inPlace ? ["In place", "good"] : ["Not checked", "note"];
  return found ? [`${found.good ? "Good" : "Bad"}, ${ageText(found.created)}`, found.good ? "good" : "bad"] : ["Not done", "note"];
}

/** The badge that is always in sight. It gives the age of the oldest part. */
function showStanding() {
  const done = routines().map(stored).filter(Boolean);
  const [oldest] = done.map(({ created }) => created).sort((first, second) => new Date(first) - new Date(second));
  const bad = done.filter(({ good }) => !good).length;
  const whole = done.length === routines().length;
  const text = done.length ? `${whole ? "Calibrated" : `${done.length} of ${routines().length} steps calibrated`} ${ageText(oldest)}` : "Not calibrated";
  byId("standing").textContent = bad ? `${text}, ${bad} bad` : text;
  byId("standing").dataset.level = !done.length ? "bad" : whole && !bad ? "good" : "warning";
  byId("standing").title = routines().map((name) => `${STEPS[name].title}: ${statusOf(name)[0]}`).join("\n");
}

function showPicture({ target, lamp }) {
  const turned = state.rig.axis === "rows" && ["cards", "edge-tile"].includes(target);
  const parts = { "step-target": turned ? `${target}-rows` : target, "step-lamp": target !== "cap" && `lamp-${lamp}` };
  for (const [id, part] of Object.entries(parts)) {
    const href = part ? `targets.svg#${part}` : "";
    if (byId(id).getAttribute("href") !== href) byId(id).setAttribute("href", href);
  }
  byId("step-picture").ariaLabel = PICTURE_LABELS[target];
}

function showButtons({ running, prompt }, isDone) {
  const [start, carryOn, next] = ["step-start", "step-continue", "step-next"].map(byId);
  const isLast = step === NAMES.at(-1);
  start.textContent = isDone ? "Measure again" : "Start";
  start.classList.toggle("primary", !isDone);
  next.textContent = isLast ? "Go to Live" : "Next step";
  const wanted = [!running && step !== "cards", Boolean(prompt), !running && (isDone || step === "cards")];
  const hadFocus = [start, carryOn, next, byId("step-title")].includes(document.activeElement);
  [start, carryOn, next].forEach((button, at) => setHidden(button, !wanted[at], byId("step-title")));
  setHidden(byId("step-skip"), !prompt || step !== "datasheet", byId("step-title"));
  if (hadFocus && document.activeElement === byId("step-title")) [carryOn, next, start].find((button) => !button.hidden)?.focus();
}

function showGuide() {
  const { running, prompt } = state.guide;
  step = running ?? step ?? state.guide.fault?.step ?? firstOpen();
  lastPrompt = running ? (prompt ?? lastPrompt) : null;
  showStanding();
  for (const name of NAMES) {
    rows[name].button.ariaPressed = name === step;
    [rows[name].status.textContent, rows[name].status.dataset.level] = statusOf(name);
  }
  const name = stored(step)?.name;
  const result = resultOf(step, name, showGuide);
  const [about, isDone] = [STEPS[step], Boolean(name) && !running];
  const fault = refusal ?? (state.guide.fault?.step === step ? state.guide.fault.message : null);
  byId("guide").dataset.step = step;
  byId("step-title").textContent = about.title;
  showPicture(lastPrompt ?? about);
  byId("step-text").textContent = prompt?.text ?? (running ? "The rig is measuring. Leave everything as it is." : (isDone && about.after) || about.text);
  for (const fields of byId("step-form").querySelectorAll("[data-asks]")) fields.hidden = running || fields.dataset.asks !== about.asks;
  Object.assign(byId("step-progress"), { hidden: !running || Boolean(prompt), value: state.rig.progress ?? 0 });
  say("step-said", !running && (fault ?? stageHindrance() ?? result.outcome));
  showButtons(state.guide, isDone);
  byId("step-result").hidden = !isDone || Boolean(fault);
  showResult(tab === "calibrate" && isDone && !fault && byId("show-plot").checked);
  const home = byId(tab === "calibrate" ? "guide" : "readings");
  if (byId("simulator").parentElement !== home) home.append(byId("simulator"));
  if (state.rig.simulator) byId("simulator").hidden = tab === "calibrate" && step !== "cards";
}

async function answers() {
  const [file] = byId("step-tile-file").files;
  const kind = STEPS[step].asks === "tile" ? byId("tile-kind").value : "paper";
  if (kind === "file" && !file) throw new Error("Choose the file of the tile's reflectance.");
  const tile = kind === "file" ? await uploadOf(file, shown.maxUploadBytes) : kind === "number" ? byId("step-tile").value : kind;
  return { source: byId("source").value, wavelengths: byId("source-nm").value, tile };
}

async function startStep(event) {
  event.preventDefault();
  refusal = null;
  byId("show-plot").checked = true;
  const [name, kind] = step === "datasheet" ? ["characterise"] : ["calibrate", step];
  await answers().then((given) => post(name, { kind, answers: given })).catch((error) => (refusal = messageOf(error)));
  await refresh();
}

function showFields() {
  byId("wavelengths-choice").hidden = byId("source").value === "lamp";
  for (const kind of ["number", "file"]) byId(`tile-${kind}`).hidden = byId("tile-kind").value !== kind;
}

export function wireGuide() {
  wireResults();
  for (const name of NAMES) {
    const status = element("small");
    rows[name] = { status, button: element("button", { id: `open-${name}`, onclick: () => openStep(name) }, STEPS[name].title, status) };
    byId("steps").append(element("li", {}, rows[name].button));
  }
  for (const name of routines()) offer(`calibrate-${name}`, () => openStep(name));
  offer("calibrate", () => openStep(firstOpen()));
  offer("add-cards", () => openStep("cards"));
  Object.assign(byId("standing"), { hidden: false, onclick: () => openStep(firstOpen()) });
  if (state.guide.usual_tile !== "paper") byId("step-tile").value = state.guide.usual_tile;
  byId("source").onchange = byId("tile-kind").onchange = showFields;
  byId("show-plot").onchange = showGuide;
  byId("step-form").onsubmit = startStep;
  const answer = (skip) => post("calibrate/continue", { prompt: state.guide.prompt.number, skip }).then(() => refresh(), failure("page-said"));
  byId("step-continue").onclick = () => answer(false);
  byId("step-skip").onclick = () => answer(true);
  byId("step-next").onclick = () => (step === NAMES.at(-1) ? showTab("live") : openStep(NAMES[NAMES.indexOf(step) + 1]));
  addEventListener("tabchange", () => {
    if (tab === "calibrate") byId("steps-meter").append(byId("focus"));
    else byId("levels").after(byId("focus"));
    showGuide();
  });
  onState(showGuide);
}
