import { byId, element } from "./dom.js";

/** The label of each remedy that an error or a verdict can carry. */
const LABELS = {
  meter: "Set the exposure",
  "capture-again": "Capture again",
  home: "Home the stage",
  reconnect: "Reconnect",
  calibrate: "Calibrate",
  "calibrate-dark": "Calibrate the dark signal",
  "calibrate-noise": "Calibrate the noise",
  "calibrate-conjugate": "Calibrate the conjugate plane",
  "calibrate-dispersion": "Calibrate the dispersion",
  "calibrate-flat": "Calibrate the flat field",
  "calibrate-response": "Measure the white tile",
  "find-axis": "Find it",
  "add-cards": "Add black cards",
  "mark-white": "Mark a white area",
  "state-band": "Give the light range",
  "same-light": "State whether the light is the same",
  "sensor-signal": "Use sensor signal",
  "show-inferred": "Show inferred values",
  "choose-column": "Choose a column",
  "choose-quantity": "Say what it holds",
  "save-cube": "Make the full cube",
  "save-series": "Make the series' cubes",
};
const actions = new Map();

/** Gives a remedy its button. Without one, as where there is no rig, its label is shown as advice. */
export const offer = (remedy, action) => actions.set(remedy, action);

function remedyPart(remedy, slot) {
  if (!actions.has(remedy)) return element("span", { className: "dim" }, `${LABELS[remedy]}.`);
  return element("button", { type: "button", onclick: () => actions.get(remedy)(slot) }, LABELS[remedy]);
}

function labelOf(option) {
  const control = document.querySelector(`[data-option~="${option}"]`);
  const label = control?.labels?.[0];
  const words = label && [...label.childNodes].filter((node) => node.nodeType === Node.TEXT_NODE);
  return (control?.ariaLabel ?? words?.map((node) => node.data).join("") ?? control?.textContent ?? option.replaceAll("_", " ")).trim();
}

/** Backticks hold an option, which is shown as its control's label, or a command. */
function quotedPart(quoted) {
  const option = /^([a-z_]+)=/.exec(quoted)?.[1];
  if (option) return element("code", {}, labelOf(option));
  const remedy = { "odis stage home": "home" }[quoted] ?? quoted.split(" ").filter((word) => !["odis", "--from"].includes(word)).join("-");
  return actions.has(remedy) ? remedyPart(remedy) : element("code", {}, quoted);
}

export const textParts = (text) => text.split(/`([^`]*)`/).map((piece, at) => (at % 2 ? quotedPart(piece) : piece));

/** While a mouse button is down, messages wait: they would move the control from under it. */
let waiting = null;
addEventListener("pointerdown", () => (waiting ??= new Map()), { capture: true });
for (const name of ["pointerup", "pointercancel", "pointermove", "keydown"]) {
  addEventListener(name, ({ buttons }) => waiting && !buttons && setTimeout(sayWaiting), { capture: true });
}

function sayWaiting() {
  const messages = waiting ?? [];
  waiting = null;
  for (const [target, message] of messages) say(target, message);
}

/**
 * Shows one message in a slot, given as an element or its id. A message is a plain note as a
 * string, or {text, remedies, level, details}. Anything false clears the slot.
 */
export function say(slot, message) {
  const target = typeof slot === "string" ? byId(slot) : slot;
  if (waiting) return void waiting.set(target, message);
  const { text, remedies = [], level = "note", details } = typeof message === "string" ? { text: message } : message || {};
  const key = JSON.stringify([text, remedies, level, details, actions.size]);
  if (target.dataset.said === key) return; // A button that is being pressed must stay.
  target.dataset.said = key;
  if (!text) return target.replaceChildren();
  const why = details ? [element("details", {}, element("summary", {}, "Why?"), ...textParts(details))] : [];
  const box = element("div", {}, element("p", {}, ...textParts(text)), ...remedies.map((one) => remedyPart(one, target)), ...why);
  box.dataset.level = level;
  target.replaceChildren(box);
}

export const messageOf = (error) => error.said ?? { text: error.message, level: "bad" };

/** For `catch`. A server that has gone concerns the whole page, and no one control. */
export const failure = (slot) => (error) => say(error.isOffline ? "offline-said" : slot, messageOf(error));
