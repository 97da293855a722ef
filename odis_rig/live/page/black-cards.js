import { post } from "./api.js";
import { byId, sayFailure } from "./dom.js";

const NOTABLE_SHARE = 0.05;

function advice({ blind_share, cards }) {
  const open = cards.filter((card) => !card.in_place).map((card) => card.side);
  const blind = blind_share >= NOTABLE_SHARE && `About ${Math.round(100 * blind_share)}% of the lit scene cannot be measured.`;
  if (!open.length) return [`Both sides are dark, by cards in place or by the ground. ${blind || ""}`, blind ? "warning" : "sound"];
  if (!blind) return ["This scene can be measured without black cards.", ""];
  return [`${blind} Put a black card over the dashed strip at the ${open.join(" and ")}.`, "warning"];
}

/** Says how the cards stand, and returns their outlines. */
export function showBlackCards(forecast) {
  const idle = byId("show-cards").checked ? "Black cards are judged at the conjugate plane." : "";
  const [text, outcome] = forecast ? advice(forecast) : [idle, ""];
  byId("cards-status").textContent = text;
  byId("cards-status").dataset.outcome = outcome;
  return (forecast?.cards ?? []).map(({ left, top, columns, rows, in_place }) => ({
    area: { x: left, y: top, width: columns, height: rows },
    colour: in_place ? "#63b978" : outcome ? "#d9a441" : "#86837d",
    dashed: !in_place,
  }));
}

/** `cards` is null unless the rig is simulated. */
export function offerSimulatedCards(cards) {
  byId("simulator-cards").hidden = cards === null;
  byId("set-cards").checked = cards;
}

export function wireBlackCards() {
  byId("set-cards").onchange = () => post("cards", { cards: byId("set-cards").checked }).catch(sayFailure);
}
