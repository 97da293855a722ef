import { clamp } from "./dom.js";

/** An area as it is typed. */
export function placeText({ shape, x, y, width = 1, height = 1, vertices }) {
  if (shape === "polygon") return `polygon:${vertices.flat()}`;
  return width * height > 1 ? `${shape === "ellipse" ? "ellipse:" : ""}${x},${y},${width},${height}` : `${x},${y}`;
}

export function boxOf(area) {
  if (area.shape !== "polygon") return { width: 1, height: 1, ...area };
  const corners = [area.vertices, ...area.further].flat();
  const [[left, right], [top, bottom]] = [0, 1].map((axis) => [Math.min, Math.max].map((end) => corners.reduce((found, one) => end(found, one[axis]), corners[0][axis])));
  return { x: left, y: top, width: right - left, height: bottom - top };
}

/** The pixels from one point to another, both included, within a picture of `size`. */
export function boxBetween(from, to, size) {
  const span = (name, side) => {
    const ends = [from, to].map((point) => clamp(Math.floor(point[name]), 0, side - 1));
    return [Math.min(...ends), Math.abs(ends[1] - ends[0]) + 1];
  };
  const [[x, width], [y, height]] = [span("x", size.width), span("y", size.height)];
  return { x, y, width, height };
}

/** The corner between pixels that is nearest to the pointer, within the picture. */
export const cornerAt = ({ x, y, width, height }) => [clamp(Math.round(x), 0, width), clamp(Math.round(y), 0, height)];

/** Moves an area by whole pixels, and keeps it inside the picture. */
export function moved(area, from, to) {
  const box = boxOf(area);
  const right = clamp(Math.round(to.x - from.x), Math.ceil(-box.x), Math.floor(to.width - box.width - box.x));
  const down = clamp(Math.round(to.y - from.y), Math.ceil(-box.y), Math.floor(to.height - box.height - box.y));
  if (area.shape !== "polygon") return { ...area, x: area.x + right, y: area.y + down };
  const [vertices, ...further] = [area.vertices, ...area.further].map((outline) => outline.map(([x, y]) => [x + right, y + down]));
  return { ...area, vertices, further };
}

/** Each handle has its place, and `drag`, which gives the area with that handle at the pointer. */
export function handlesOf(area) {
  if (area.shape === "point") return [];
  if (area.shape === "polygon") {
    return area.vertices.map(([x, y], at) => ({ x, y, drag: (to) => ({ ...area, vertices: area.vertices.with(at, cornerAt(to)) }) }));
  }
  const [across, down] = [[area.x, area.x + area.width], [area.y, area.y + area.height]];
  return [[0, 0], [1, 0], [0, 1], [1, 1]].map(([column, row]) => {
    const [heldX, heldY] = [across[1 - column], down[1 - row]];
    const drag = (to) => {
      const [x, y] = cornerAt(to);
      if (x === heldX || y === heldY) return null;
      return { ...area, x: Math.min(x, heldX), y: Math.min(y, heldY), width: Math.abs(x - heldX), height: Math.abs(y - heldY) };
    };
    return { x: across[column], y: down[row], drag };
  });
}
