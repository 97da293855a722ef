import { element } from "./dom.js";

const MAX_SCALE = 40;
const CLICK_SLACK_PX = 4;
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/**
 * A picture with zoom, pan and outlined areas. Areas are {x, y, width, height} in its pixels.
 * With `onSelect`, the main button selects; Shift or another button pans.
 */
export class Viewport {
  #canvas = element("canvas");
  #bitmap = null;
  #zoom = 1;
  #centre = { x: 0.5, y: 0.5 };
  #outlines = [];
  #drag = null;
  #onSelect;

  constructor(container, onSelect = null) {
    this.#onSelect = onSelect;
    const button = (text, title, onclick) => element("button", { title, onclick }, text);
    const buttons = [
      button("−", "Zoom out", () => this.#zoomBy(0.5)),
      button("+", "Zoom in, or turn the wheel", () => this.#zoomBy(2)),
      button("Fit", "Show the whole picture", () => this.#zoomBy(0)),
    ];
    container.append(this.#canvas, element("span", { className: "zoom" }, ...buttons));
    new ResizeObserver(() => this.#draw()).observe(this.#canvas);
    this.#canvas.onwheel = (event) => {
      event.preventDefault();
      this.#zoomBy(2 ** (-clamp(event.deltaY, -100, 100) / 250), event);
    };
    this.#canvas.oncontextmenu = (event) => event.preventDefault();
    this.#canvas.onpointerdown = (event) => this.#press(event);
    this.#canvas.onpointermove = (event) => this.#move(event);
    this.#canvas.onpointerup = () => this.#release();
    this.#canvas.onpointercancel = () => (this.#drag = null);
  }

  show(bitmap) {
    if (bitmap.width !== this.#bitmap?.width) this.#drag = null; // it began in other pixels
    this.#bitmap?.close();
    this.#bitmap = bitmap;
    this.#draw();
  }

  /** Each is {area, colour}. */
  outline(outlines) {
    this.#outlines = outlines;
    this.#draw();
  }

  /** The area in view, or null before the first picture. */
  get visible() {
    const { clientWidth, clientHeight } = this.#canvas;
    if (!this.#bitmap || !clientWidth) return null;
    const corners = [{ offsetX: 0, offsetY: 0 }, { offsetX: clientWidth, offsetY: clientHeight }];
    return this.#areaBetween(...corners.map((corner) => this.#toPicture(corner)));
  }

  #placement() {
    const { clientWidth, clientHeight } = this.#canvas;
    const { width, height } = this.#bitmap;
    const scale = this.#zoom * Math.min(clientWidth / width, clientHeight / height);
    const left = clientWidth / 2 - this.#centre.x * width * scale;
    return { scale, left, top: clientHeight / 2 - this.#centre.y * height * scale };
  }

  #toPicture({ offsetX, offsetY }) {
    const { scale, left, top } = this.#placement();
    return { x: (offsetX - left) / scale, y: (offsetY - top) / scale };
  }

  #areaBetween(from, to) {
    const span = (name, side) => {
      const ends = [from, to].map((point) => clamp(Math.floor(point[name]), 0, side - 1));
      return [Math.min(...ends), Math.abs(ends[1] - ends[0]) + 1];
    };
    const [[x, width], [y, height]] = [span("x", this.#bitmap.width), span("y", this.#bitmap.height)];
    return { x, y, width, height };
  }

  /** Pan until this point of the picture lies under the pointer, as far as its borders allow. */
  #bring(point, pointer) {
    const { scale } = this.#placement();
    const now = this.#toPicture(pointer);
    const axes = { x: [this.#bitmap.width, this.#canvas.clientWidth], y: [this.#bitmap.height, this.#canvas.clientHeight] };
    for (const [name, [side, room]] of Object.entries(axes)) {
      const margin = Math.min(room / (2 * side * scale), 0.5);
      this.#centre[name] = clamp(this.#centre[name] + (point[name] - now[name]) / side, margin, 1 - margin);
    }
  }

  #zoomBy(factor, pointer = { offsetX: this.#canvas.clientWidth / 2, offsetY: this.#canvas.clientHeight / 2 }) {
    if (!this.#bitmap) return;
    const held = this.#toPicture(pointer);
    this.#zoom = Math.max(this.#zoom * Math.min(factor, MAX_SCALE / this.#placement().scale), 1);
    this.#bring(held, pointer);
    this.#draw();
  }

  #press(event) {
    if (!this.#bitmap) return;
    this.#canvas.setPointerCapture(event.pointerId);
    const from = this.#toPicture(event);
    const pans = !this.#onSelect || event.button !== 0 || event.shiftKey;
    const inside = from.x >= 0 && from.y >= 0 && from.x < this.#bitmap.width && from.y < this.#bitmap.height;
    this.#drag = { from, pans, area: inside && !pans ? this.#areaBetween(from, from) : null };
  }

  #move(event) {
    if (!this.#drag) return;
    const { from, pans } = this.#drag;
    const to = this.#toPicture(event);
    if (pans) {
      this.#bring(from, event);
    } else if (Math.hypot(to.x - from.x, to.y - from.y) * this.#placement().scale > CLICK_SLACK_PX) {
      this.#drag.area = this.#areaBetween(from, to);
    }
    this.#draw();
  }

  #release() {
    const area = this.#drag?.area;
    this.#drag = null;
    if (area) this.#onSelect(area);
  }

  #draw() {
    const canvas = this.#canvas;
    if (!this.#bitmap || !canvas.clientWidth) return;
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    const { scale, left, top } = this.#placement();
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.imageSmoothingEnabled = scale < 3;
    pen.drawImage(this.#bitmap, left, top, this.#bitmap.width * scale, this.#bitmap.height * scale);
    const dragged = this.#drag?.area ? [{ area: this.#drag.area, colour: "#ddd" }] : [];
    for (const { area, colour } of [...this.#outlines, ...dragged]) {
      const [width, height] = [area.width, area.height].map((side) => Math.max(side * scale, 9));
      const [x, y] = [left + (area.x + area.width / 2) * scale, top + (area.y + area.height / 2) * scale];
      for (const [strokeStyle, lineWidth] of [["#000a", 4], [colour, 1.5]]) {
        Object.assign(pen, { strokeStyle, lineWidth }).strokeRect(x - width / 2, y - height / 2, width, height);
      }
    }
  }
}
