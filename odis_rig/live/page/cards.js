import { get } from "./api.js";
import { byId, element } from "./dom.js";

const THUMBNAIL_PX = 112;
/** The captures' cards, by capture number. */
const cards = [];
let thumbnails = Promise.resolve();

/** A thumbnail is fetched when its card comes into sight, and one at a time. */
const inSight = new IntersectionObserver((entries) => {
  for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
    inSight.unobserve(target);
    const draw = ({ bitmap }) => target.getContext("2d").drawImage(bitmap, 0, 0);
    // A card whose file cannot be read says why when it is opened.
    thumbnails = thumbnails.then(() => get("thumbnail", { number: target.dataset.number })).then(draw, () => {});
  }
});

/** In local time, as 2031-05-17 14:03:09. */
const dateText = (time) => new Date(time).toLocaleString("sv");

function makeCard(capture, number, open) {
  const { scene, file, time, exposure, planes, simulated, verdict, notes } = capture;
  const outcome = element("span", {}, verdict.text);
  outcome.dataset.level = verdict.level;
  const cube = element("span", { className: "cube" });
  const kind = [planes > 2 ? `${planes} planes` : "pair", exposure, ...(simulated ? ["simulated"] : [])];
  const lines = [[outcome], [file, " · ", cube], [dateText(time)], [kind.join(" · ")]].map((line) => element("small", {}, ...line));
  const thumbnail = element("canvas", { width: THUMBNAIL_PX, height: THUMBNAIL_PX });
  thumbnail.dataset.number = number;
  const about = element("span", {}, element("strong", {}, scene), ...lines, element("span", { className: "remarks" }, notes));
  const button = element("button", { title: verdict.details, onclick: () => open(number) }, thumbnail, about);
  return { item: element("li", {}, button), button, thumbnail, cube, pictured: null };
}

function cubeText({ reconstructing, cubes }) {
  if (reconstructing) return "making a cube…";
  return cubes.length > 1 ? `${cubes.length} cubes saved` : cubes.length ? "cube saved" : "no cube";
}

export function showCards(captures, opened, open) {
  captures.forEach((capture, number) => {
    if (!cards[number]) {
      cards[number] = makeCard(capture, number, open);
      byId("captures")[capture.new ? "prepend" : "append"](cards[number].item);
      if (capture.new) byId("shelf").scrollTop = 0;
    }
    const card = cards[number];
    card.item.hidden = capture.gone;
    card.cube.textContent = cubeText(capture);
    card.button.setAttribute("aria-pressed", number === opened);
    const pictured = capture.cubes.at(-1)?.created ?? "frame";
    if (pictured !== card.pictured) inSight.observe(card.thumbnail);
    card.pictured = pictured;
  });
  byId("no-captures").hidden = captures.some(({ gone }) => !gone);
}
