import { clamp, element } from "./dom.js";
import { drawOutline } from "./outlines.js";
import { boxBetween } from "./shapes.js";

const MAX_SCALE = 40;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const ZOOM_KEYS = { "+": 2, "=": 2, "-": 0.5, 0: 0 };
const LONG_STEP_PX = 10;
const PAN_STEP_PX = 40;

/**
 * A picture with zoom, pan and outlined areas. Areas are {x, y, width, height} in its pixels.
 * With a `tool`, the main button draws, and Shift or another button pans. The keys then move a
 * cursor, of which `onCursor` is told. `onPointer` is told the pixel under the pointer or cursor.
 */
export class Viewport {
  #canvas = element("canvas");
  #bitmap = null;
  #zoom = 1;
  #centre = { x: 0.5, y: 0.5 };
  #outlines = [];
  /** The point of the picture by which it is being panned. */
  #held = null;
  #size = null;
  #cursor = null;
  #cursorShown = false;
  #tool;
  #onCursor;
  #onPointer;

  constructor(container, label, { tool = null, onCursor = null, onPointer = null } = {}) {
    [this.#tool, this.#onCursor, this.#onPointer] = [tool, onCursor, onPointer];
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
    this.#canvas.onpointerup = (event) => this.#release(event);
    this.#canvas.onpointercancel = () => this.#abandon();
    this.#canvas.onpointerleave = () => {
      this.#onPointer?.(null);
      this.#tool?.leave();
    };
  }

  /** Each pixel of `bitmap` spans `binning` of the areas' pixels. */
  show(bitmap, binning = 1) {
    const size = { width: bitmap.width * binning, height: bitmap.height * binning };
    if (size.width !== this.#size?.width || size.height !== this.#size?.height) {
      this.#abandon(); // The gesture began on a picture of another size.
      this.#cursor = { x: size.width >> 1, y: size.height >> 1, width: 1, height: 1 };
    }
    this.#bitmap?.close();
    [this.#bitmap, this.#size] = [bitmap, size];
    this.#showCursor(this.#cursorShown);
  }

  /** Each outline is an argument for `drawOutline`. */
  outline(outlines) {
    this.#outlines = outlines;
    this.#draw();
  }

  /** The area in view, or null before the first picture. */
  get visible() {
    const { clientWidth, clientHeight } = this.#canvas;
    if (!this.#bitmap || !clientWidth) return null;
    const corners = [{ offsetX: 0, offsetY: 0 }, { offsetX: clientWidth, offsetY: clientHeight }];
    return boxBetween(...corners.map((corner) => this.#toPicture(corner)), this.#size);
  }

  #abandon() {
    this.#held = null;
    this.#tool?.cancel();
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
      this.#zoomBy(ZOOM_KEYS[key], this.#tool ? this.#toScreen(this.#cursor) : undefined);
    } else if (key in ARROWS && this.#tool) {
      this.#moveCursor(ARROWS[key].map((step) => (ctrlKey ? step * LONG_STEP_PX : step)), shiftKey);
    } else if (key in ARROWS) {
      const [offsetX, offsetY] = ARROWS[key].map((step) => -step * PAN_STEP_PX);
      this.#bring(this.#toPicture({ offsetX: 0, offsetY: 0 }), { offsetX, offsetY });
    } else {
      if (this.#tool?.key(key, { ...this.#cursor }, this.#cursorShown)) event.preventDefault();
      return this.#draw();
    }
    event.preventDefault();
    this.#showCursor(true);
    if (this.#tool) this.#onPointer?.(this.#cursor);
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
    this.#cursorShown = shown && Boolean(this.#tool);
    this.#onCursor?.(this.#cursorShown ? this.#cursor : null);
    this.#draw();
  }

  /** The pointer as a tool takes it: in the picture's pixels, with the picture's size and scale. */
  #pointed(event) {
    return { ...this.#toPicture(event), ...this.#size, scale: this.#placement().scale, forced: event.ctrlKey || event.metaKey };
  }

  #press(event) {
    if (!this.#bitmap) return;
    this.#showCursor(false);
    this.#canvas.setPointerCapture(event.pointerId);
    if (!this.#tool || event.button !== 0 || event.shiftKey) this.#held = this.#toPicture(event);
    else this.#tool.press(this.#pointed(event));
    this.#draw();
  }

  #move(event) {
    if (!this.#bitmap) return;
    if (this.#held) this.#bring(this.#held, event);
    else if (this.#tool) this.#canvas.style.cursor = this.#tool.move(this.#pointed(event));
    const { x, y } = this.#toPicture(event);
    const inside = x >= 0 && y >= 0 && x < this.#size.width && y < this.#size.height;
    this.#onPointer?.(inside ? { x: Math.floor(x), y: Math.floor(y) } : null);
    if (this.#held || this.#tool) this.#draw();
  }

  #release(event) {
    if (!this.#held && this.#bitmap) this.#tool?.release(this.#pointed(event));
    this.#held = null;
    this.#draw();
  }

  #draw() {
    const canvas = this.#canvas;
    if (!this.#bitmap || !canvas.clientWidth) return;
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    const { scale, left, top } = this.#placement();
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    Object.assign(pen, { imageSmoothingEnabled: scale < 3, imageSmoothingQuality: scale < 0.5 ? "medium" : "low" });
    pen.drawImage(this.#bitmap, left, top, this.#size.width * scale, this.#size.height * scale);
    const cursor = this.#cursorShown ? [{ area: this.#cursor, colour: "#ddd" }] : [];
    for (const outline of [...(this.#tool?.outlines(this.#outlines) ?? this.#outlines), ...cursor]) {
      drawOutline(pen, outline, { scale, left, top });
    }
  }
}
