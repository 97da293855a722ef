import { addArea, highlight, highlighted, removeArea, reshapeArea, visibleAreas } from "./areas.js";
import { byId } from "./dom.js";
import { holds } from "./outlines.js";
import { boxBetween, boxOf, cornerAt, handlesOf, moved, placeText } from "./shapes.js";

const SHAPES = ["rectangle", "ellipse", "polygon"];
const CLICK_SLACK_PX = 4;
const REACH_PX = 7;
const PENDING = "#ddd";

let shape = null;
/** The drag in progress: where it began, what it grabbed, and the area so far. */
let drag = null;
/** The corners of the polygon that is being drawn, and the pointer's as its next. */
let corners = [];
let nextCorner = null;

const distancePx = (pointer, { x, y }) => Math.hypot(pointer.x - x, pointer.y - y) * pointer.scale;
const isInside = ({ x, y, width, height }) => x >= 0 && y >= 0 && x < width && y < height;
const size = (area) => boxOf(area).width * boxOf(area).height;

/** Finds the handle, or else the smallest area, to grab. Nothing is grabbed with Ctrl, or while drawing a polygon. */
function under(pointer) {
  if (pointer.forced || corners.length) return {};
  const areas = visibleAreas().toSorted((first, second) => size(first) - size(second));
  for (const area of areas) {
    const handle = handlesOf(area).find((one) => distancePx(pointer, one) < REACH_PX);
    if (handle) return { held: area, handle };
  }
  return { held: areas.find((area) => holds(area, pointer, pointer.scale)) };
}

function closePolygon() {
  if (corners.length > 2) addArea(placeText({ shape, vertices: corners }));
  cancel();
}

function addCorner(corner, isNear) {
  if (corners.length > 2 && (isNear(corners[0]) || isNear(corners.at(-1)))) closePolygon();
  else if (!corners.some(isNear)) corners.push(corner);
  showHint();
}

function showHint() {
  byId("drawing-hint").hidden = !corners.length;
}

function cancel() {
  [drag, corners, nextCorner] = [null, [], null];
  showHint();
}

/** The viewport's tool. Dragging an area moves it, and dragging a handle resizes it. */
export const drawing = {
  cancel,

  press(pointer) {
    drag = { from: pointer, ...under(pointer), area: null };
  },

  /** Returns the mouse cursor to show. */
  move(pointer) {
    nextCorner = cornerAt(pointer);
    const { from, held, handle, area } = drag ?? under(pointer);
    if (!drag) highlight(held?.key ?? null);
    else if (area || distancePx(pointer, from) > CLICK_SLACK_PX) {
      if (held) drag.area = (handle ? handle.drag(pointer) : moved(held, from, pointer)) ?? area;
      else if (shape !== "polygon") drag.area = { shape, ...boxBetween(from, pointer, pointer) };
    }
    return handle ? "nwse-resize" : held ? "move" : "";
  },

  release(pointer) {
    if (!drag) return;
    const { from, held, area } = drag;
    drag = null;
    if (held) return area && reshapeArea(area);
    if (area) addArea(placeText(area));
    else if (shape === "polygon") addCorner(cornerAt(pointer), ([x, y]) => distancePx(pointer, { x, y }) < Math.max(REACH_PX, pointer.scale * 0.75));
    else if (isInside(from)) addArea(placeText(boxBetween(from, from, from)));
  },

  leave: () => highlight(null),

  /** Returns whether the key did something. */
  key(key, cursor, isCursorShown) {
    if (key === "Delete" && highlighted !== null) removeArea(highlighted);
    else if (key !== "Enter" && key !== " ") return false;
    else if (shape !== "polygon") addArea(placeText({ shape, ...cursor }));
    else if (!isCursorShown) closePolygon();
    else addCorner([cursor.x, cursor.y], ([x, y]) => x === cursor.x && y === cursor.y);
    return true;
  },

  /** The areas' outlines, with what is being drawn or moved. */
  outlines(ofAreas) {
    const outlines = ofAreas.map((outline) => {
      const area = drag?.area?.key === outline.area.key ? drag.area : outline.area;
      return area.key === highlighted ? { ...outline, area, bold: true, handles: handlesOf(area) } : { ...outline, area };
    });
    if (drag?.area && !drag.held) outlines.push({ area: drag.area, colour: PENDING });
    if (corners.length) {
      const area = { shape, vertices: [...corners, nextCorner ?? corners[0]], further: [] };
      outlines.push({ area, colour: PENDING, dashed: true, handles: corners.map(([x, y]) => ({ x, y })) });
    }
    return outlines;
  },
};

function choose(chosen) {
  shape = chosen;
  cancel();
  for (const one of SHAPES) byId(`tool-${one}`).ariaPressed = one === shape;
}

for (const one of SHAPES) byId(`tool-${one}`).onclick = () => choose(one);
choose(SHAPES[0]);
// This listens wherever the focus is, so that cancelling a polygon never stops a capture.
document.addEventListener("keydown", (event) => {
  if (event.key !== "Escape" || !(drag || corners.length)) return;
  event.preventDefault();
  cancel();
  dispatchEvent(new Event("highlight"));
});
