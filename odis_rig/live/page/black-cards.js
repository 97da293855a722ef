import { post } from "./api.js";
import { act } from "./controls.js";
import { byId, showOptions } from "./dom.js";
import { messageOf, offer, say } from "./messages.js";
import { onState, state } from "./state.js";

const NO_AXIS = { text: "The direction of dispersion is not known yet.", remedies: ["find-axis"], level: "warning" };
const OFF_PLANE = "The cards are checked at the conjugate plane.";
/** What the newest frame at the conjugate plane showed. */
export const blackCards = { inPlace: false };
let axisFault = null;

/** Shows in `slot` whether the cards are in place, and returns their outlines. */
export function showBlackCards(slot, { axis, cards }, wanted) {
  say(slot, axis ? (cards?.message ?? (wanted && OFF_PLANE)) : (axisFault ?? NO_AXIS));
  if (cards) blackCards.inPlace = cards.message.level === "good";
  return (cards?.strips ?? []).map(({ left, top, columns, rows, in_place }) => ({
    area: { x: left, y: top, width: columns, height: rows },
    colour: in_place ? "#63b978" : "#d9a441",
    dashed: !in_place,
  }));
}

function showSimulator() {
  const { cards, scene, scenes } = state.rig.simulator;
  if (byId("simulator").ariaBusy === "true" || state.guide.running) return;
  byId("set-cards").checked = cards;
  showOptions(byId("simulated-scene"), [...new Set([...scenes, scene])].map((name) => [name, name]), scene);
}

async function simulate(changes) {
  byId("simulator").ariaBusy = true;
  await act("simulator-said", "simulator", changes);
  byId("simulator").ariaBusy = false;
}

export function wireBlackCards() {
  offer("find-axis", async () => {
    axisFault = null;
    await post("axis").catch((error) => (axisFault = { ...messageOf(error), remedies: [...(error.said?.remedies ?? []), "find-axis"] }));
  });
  if (!state.rig.simulator) return;
  byId("simulator").hidden = false;
  byId("set-cards").onchange = () => simulate({ cards: byId("set-cards").checked });
  byId("simulated-scene").onchange = () => simulate({ scene: byId("simulated-scene").value });
  onState(showSimulator);
}
