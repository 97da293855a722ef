import { element } from "./dom.js";
import { drawOutline } from "./outlines.js";

const MAX_SCALE = 40;
const CLICK_SLACK_PX = 4;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const ZOOM_KEYS = { "+": 2, "=": 2, "-": 0.5, 0: 0 };
const LONG_STEP_PX = 10;
const PAN_STEP_PX = 40;
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/**
 * A picture with zoom, pan and outlined areas. Areas are {x, y, width, height} in its pixels.
 * With `onSelect`, the main button selects; Shift or another button pans. So do the keys, with
 * a cursor of which `onCursor` is told.
 */
export class Viewport {
  #canvas = element("canvas");
  #bitmap = null;
  #zoom = 1;
  #centre = { x: 0.5, y: 0.5 };
  #outlines = [];
  #drag = null;
  #size = null;
  #cursor = null;
  #cursorShown = false;
  #onSelect;
  #onCursor;

  constructor(container, label, { onSelect = null, onCursor = null } = {}) {
    [this.#onSelect, this.#onCursor] = [onSelect, onCursor];
    Object.assign(this.#canvas, { tabIndex: 0, role: "application", ariaLabel: label });
    this.#canvas.onkeydown = (event) => this.#key(event);
    this.#canvas.onfocus = () => this.#showCursor(this.#canvas.matches(":focus-visible"));
    this.#canvas.onblur = () => this.#showCursor(false);
    const button = (text, title, onclick) => element("button", { title, ariaLabel: title, tabIndex: -1, onclick }, text);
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

  /** Each pixel of `bitmap` spans `binning` of the areas' pixels. */
  show(bitmap, binning = 1) {
    const size = { width: bitmap.width * binning, height: bitmap.height * binning };
    if (size.width !== this.#size?.width || size.height !== this.#size?.height) {
      this.#drag = null; // it began in other pixels
      this.#cursor = { x: size.width >> 1, y: size.height >> 1, width: 1, height: 1 };
    }
    this.#bitmap?.close();
    [this.#bitmap, this.#size] = [bitmap, size];
    this.#showCursor(this.#cursorShown);
  }

  /** Each is what `drawOutline` takes. */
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
    const { width, height } = this.#size;
    const scale = this.#zoom * Math.min(clientWidth / width, clientHeight / height);
    const left = clientWidth / 2 - this.#centre.x * width * scale;
    return { scale, left, top: clientHeight / 2 - this.#centre.y * height * scale };
  }

  #toPicture({ offsetX, offsetY }) {
    const { scale, left, top } = this.#placement();
    return { x: (offsetX - left) / scale, y: (offsetY - top) / scale };
  }

  #toScreen({ x, y }) {
    const { scale, left, top } = this.#placement();
    return { offsetX: left + x * scale, offsetY: top + y * scale };
  }

  #areaBetween(from, to) {
    const span = (name, side) => {
      const ends = [from, to].map((point) => clamp(Math.floor(point[name]), 0, side - 1));
      return [Math.min(...ends), Math.abs(ends[1] - ends[0]) + 1];
    };
    const [[x, width], [y, height]] = [span("x", this.#size.width), span("y", this.#size.height)];
    return { x, y, width, height };
  }

  /** Pan until this point of the picture lies under the pointer, as far as its borders allow. */
  #bring(point, pointer) {
    const { scale } = this.#placement();
    const now = this.#toPicture(pointer);
    const axes = { x: [this.#size.width, this.#canvas.clientWidth], y: [this.#size.height, this.#canvas.clientHeight] };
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

  #key(event) {
    const { key, shiftKey, ctrlKey, altKey, metaKey } = event;
    if (!this.#bitmap || altKey || metaKey) return;
    if (key in ZOOM_KEYS && !ctrlKey) {
      this.#zoomBy(ZOOM_KEYS[key], this.#onSelect ? this.#toScreen(this.#cursor) : undefined);
    } else if (key in ARROWS && this.#onSelect) {
      this.#moveCursor(ARROWS[key].map((step) => (ctrlKey ? step * LONG_STEP_PX : step)), shiftKey);
    } else if (key in ARROWS) {
      const [offsetX, offsetY] = ARROWS[key].map((step) => -step * PAN_STEP_PX);
      this.#bring(this.#toPicture({ offsetX: 0, offsetY: 0 }), { offsetX, offsetY });
    } else if ((key === "Enter" || key === " ") && this.#onSelect) {
      this.#onSelect({ ...this.#cursor });
    } else {
      return;
    }
    event.preventDefault();
    this.#showCursor(true);
  }

  /** The view follows the corner that moves. */
  #moveCursor(steps, resizes) {
    const cursor = this.#cursor;
    [["x", "width"], ["y", "height"]].forEach(([start, length], axis) => {
      const side = this.#size[length];
      if (resizes) cursor[length] = clamp(cursor[length] + steps[axis], 1, side - cursor[start]);
      else cursor[start] = clamp(cursor[start] + steps[axis], 0, side - cursor[length]);
    });
    const corner = resizes ? { x: cursor.x + cursor.width, y: cursor.y + cursor.height } : cursor;
    const { offsetX, offsetY } = this.#toScreen(corner);
    const within = (offset, room) => clamp(offset, PAN_STEP_PX, room - PAN_STEP_PX);
    this.#bring(corner, { offsetX: within(offsetX, this.#canvas.clientWidth), offsetY: within(offsetY, this.#canvas.clientHeight) });
  }

  #showCursor(shown) {
    this.#cursorShown = shown && Boolean(this.#onSelect);
    this.#onCursor?.(this.#cursorShown ? this.#cursor : null);
    this.#draw();
  }

  #press(event) {
    if (!this.#bitmap) return;
    this.#showCursor(false);
    this.#canvas.setPointerCapture(event.pointerId);
    const from = this.#toPicture(event);
    const pans = !this.#onSelect || event.button !== 0 || event.shiftKey;
    const inside = from.x >= 0 && from.y >= 0 && from.x < this.#size.width && from.y < this.#size.height;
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
    pen.drawImage(this.#bitmap, left, top, this.#size.width * scale, this.#size.height * scale);
    const pending = this.#drag?.area ?? (this.#cursorShown && this.#cursor);
    for (const outline of [...this.#outlines, ...(pending ? [{ area: pending, colour: "#ddd" }] : [])]) {
      drawOutline(pen, outline, { scale, left, top });
    }
  }
}
