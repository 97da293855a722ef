const LEAST_SIDE_PX = 9;
const TAG_PX = 17;
const HANDLE_PX = 7;

/** Returns the shape in screen coordinates, and its top left corner. */
function trace(area, { scale, left, top }) {
  const path = new Path2D();
  if (area.shape === "polygon") {
    const outlines = [area.vertices, ...area.further].map((one) => one.map(([x, y]) => [left + x * scale, top + y * scale]));
    for (const [first, ...others] of outlines) {
      path.moveTo(...first);
      for (const corner of others) path.lineTo(...corner);
      path.closePath();
    }
    return [path, ...outlines[0].reduce((highest, corner) => (corner[1] < highest[1] ? corner : highest))];
  }
  const sides = [area.width ?? 1, area.height ?? 1];
  const [width, height] = sides.map((side) => Math.max(side * scale, LEAST_SIDE_PX));
  const [x, y] = [left + (area.x + sides[0] / 2) * scale, top + (area.y + sides[1] / 2) * scale];
  if (area.shape === "ellipse") path.ellipse(x, y, width / 2, height / 2, 0, 0, 2 * Math.PI);
  else path.rect(x - width / 2, y - height / 2, width, height);
  return [path, x - (area.shape === "ellipse" ? 0 : width / 2), y - height / 2];
}

const probe = new OffscreenCanvas(1, 1).getContext("2d");

/** Whether a point of the picture lies in the area as it is drawn at this scale. */
export const holds = (area, { x, y }, scale) => probe.isPointInPath(trace(area, { scale, left: 0, top: 0 })[0], x * scale, y * scale, "evenodd");

/** `area` is a rectangle, or has the `shape` of a point, an ellipse or a polygon. */
export function drawOutline(pen, { area, colour, dashed = false, bold = false, tag = "", handles = [] }, placement) {
  const [path, x, y] = trace(area, placement);
  pen.setLineDash(dashed ? [6, 5] : []);
  for (const [strokeStyle, lineWidth] of [["#000a", 4], [colour, bold ? 2.5 : 1.5]]) {
    Object.assign(pen, { strokeStyle, lineWidth }).stroke(path);
  }
  for (const handle of handles) {
    const [left, top] = [placement.left + handle.x * placement.scale, placement.top + handle.y * placement.scale];
    Object.assign(pen, { fillStyle: colour }).fillRect(left - HANDLE_PX / 2, top - HANDLE_PX / 2, HANDLE_PX, HANDLE_PX);
  }
  if (!tag) return;
  const top = y < TAG_PX && y > -1 ? y : y - TAG_PX;
  Object.assign(pen, { font: "600 13px system-ui, sans-serif", fillStyle: colour });
  pen.fillRect(x + HANDLE_PX / 2, top, pen.measureText(tag).width + 6, TAG_PX);
  Object.assign(pen, { fillStyle: "#000" }).fillText(tag, x + HANDLE_PX / 2 + 3, top + 13);
}
