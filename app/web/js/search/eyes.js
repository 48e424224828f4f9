// The two eyes of a query's face, as handles over it: where the server found them, or the user put them.
import { h } from "../dom.js";
import { ARROWS, clamp } from "./geometry.js";

const GUESS = [0.38, 0.43, 0.62, 0.43]; // where a portrait has them, in shares of the picture
const STEP = 2; // px on the screen, or ten times that with Shift
const KEYS_MS = 200; // a run of key presses makes one search

/** Positions are [x1, y1, x2, y2], in the pixels of the file that is sent. */
export class Eyes {
  #layer;
  #handles;
  #changed;
  #extent = null;
  #found = null;
  #placed = null;
  #drag = null; // {pointerId, x, y, from, to}
  #wanted = false;

  /** `layer` lies exactly over the picture. `changed` takes a delay in ms. */
  constructor(layer, changed) {
    this.#layer = layer;
    this.#changed = changed;
    this.#handles = ["left", "right"].map((side, index) => this.#createHandle(side, index));
    layer.append(...this.#handles);
  }

  get fields() {
    if (!this.arePlaced) return [];
    const [one, other] = [this.#placed.slice(0, 2), this.#placed.slice(2)].sort(([a], [b]) => a - b);
    return [["eyes", [...one, ...other].map((each) => each.toFixed(1)).join()]];
  }

  get areWanted() {
    return this.#wanted;
  }

  get canBePlaced() {
    return this.#wanted && Boolean(this.#extent);
  }

  get arePlaced() {
    return this.#wanted && Boolean(this.#placed);
  }

  want(wanted) {
    this.#wanted = wanted;
    this.#render();
  }

  /** `extent` is the shown picture's [left, top, width, height] in the sent pixels, or null if none is shown. */
  fit(extent) {
    this.#extent = extent;
    this.#render();
  }

  show(found) {
    this.#found = found;
    this.#render();
  }

  /** For another picture; it does not search. */
  forget() {
    this.#found = this.#placed = this.#drag = null;
    this.#render();
  }

  /** Puts them where they are likely to be within `part`, a box in shares of the picture. */
  place(part = [0, 0, 1, 1]) {
    const inPixels = (share, index) => {
      const axis = index % 2;
      return this.#extent[axis] + this.#extent[axis + 2] * (part[axis] + share * (part[axis + 2] - part[axis]));
    };
    this.#settle(GUESS.map(inPixels));
    this.focus();
  }

  focus() {
    this.#handles[0].focus({ preventScroll: true });
  }

  findAutomatically() {
    this.#settle(null);
  }

  get #shown() {
    return this.#drag?.to ?? this.#placed ?? this.#found;
  }

  #createHandle(side, index) {
    const handle = h("button", {
      className: `eye ${side}`,
      title: "Drag, or use the arrow keys",
      "aria-label": `Eye on the ${side}`,
      "aria-description": "Arrow keys move it, further with Shift. Escape finds the eyes automatically.",
    });
    const isDragged = ({ pointerId }) => pointerId === this.#drag?.pointerId;
    handle.addEventListener("pointerdown", ({ button, pointerId, clientX: x, clientY: y }) => {
      if (button !== 0 || this.#drag) return;
      handle.setPointerCapture(pointerId);
      this.#drag = { pointerId, x, y, from: this.#shown };
    });
    handle.addEventListener("pointermove", (event) => {
      if (!isDragged(event)) return;
      const movement = [event.clientX - this.#drag.x, event.clientY - this.#drag.y];
      if (this.#drag.to || movement.some(Boolean)) this.#drag.to = this.#moved(this.#drag.from, index, movement);
      this.#render();
    });
    handle.addEventListener("pointerup", (event) => isDragged(event) && this.#drag.to && this.#settle(this.#drag.to));
    handle.addEventListener("lostpointercapture", (event) => {
      if (isDragged(event)) this.#drag = null;
      this.#render();
    });
    handle.addEventListener("keydown", (event) => this.#press(event, index));
    return handle;
  }

  #press(event, index) {
    if (event.key === "Escape" && this.#placed) this.findAutomatically();
    if (!ARROWS[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    const movement = ARROWS[event.key].map((direction) => direction * STEP * (event.shiftKey ? 10 : 1));
    this.#settle(this.#moved(this.#shown, index, movement), KEYS_MS);
  }

  /** `movement` is in px on the screen. An eye stays on the picture. */
  #moved(positions, index, movement) {
    const { width, height } = this.#layer.getBoundingClientRect();
    const moved = [...positions];
    [width, height].forEach((onScreen, axis) => {
      const [start, length] = [this.#extent[axis], this.#extent[axis + 2]];
      const wanted = positions[2 * index + axis] + (movement[axis] * length) / onScreen;
      moved[2 * index + axis] = clamp(wanted, start, start + length - 1);
    });
    return moved;
  }

  #settle(positions, delay = 0) {
    this.#placed = positions;
    this.#drag = null;
    this.#render();
    this.#changed(delay);
  }

  #render() {
    this.#layer.hidden = !(this.canBePlaced && this.#shown);
    if (this.#layer.hidden) return;
    const [left, top, width, height] = this.#extent;
    this.#handles.forEach(({ style }, index) => {
      style.left = `${(100 * (this.#shown[2 * index] - left)) / width}%`;
      style.top = `${(100 * (this.#shown[2 * index + 1] - top)) / height}%`;
    });
  }
}
