// The drawing pad: turns pointer events into strokes, and keeps their history.
import { $, checkedValue, h } from "../dom.js";
import { Eyes } from "./eyes.js";
import { Sheet, UNITS, toPng } from "./sheet.js";

const QUERY_SIDE = 448; // px; twice what the models see
const ERASER_SCALE = 5;
const ERASER_END = 32; // the bit of `buttons` for a stylus held upside down
const PALM_MS = 800; // a touch this soon after a stylus is the hand that holds it
const STEADYING = 0.6; // the share of each movement that the line follows
const CLEAR = Symbol("clear");

export class Pad {
  #canvas = $("pad");
  #screen = new Sheet(this.#canvas);
  #query = new Sheet(h("canvas"), { willReadFrequently: true });
  #done = [];
  #undone = [];
  #live = null;
  #stylusSeen = -Infinity;
  #file = null; // the drawing as a PNG, unless the pad is blank
  #changed;

  constructor(changed) {
    this.#changed = changed;
    this.eyes = new Eyes($("pad-eyes"), changed);
    this.eyes.fit([0, 0, QUERY_SIDE, QUERY_SIDE]);
    this.#query.prepare(QUERY_SIDE, "#000", "#fff");
    this.#query.replay([]);
    const canvas = this.#canvas;
    canvas.addEventListener("pointerdown", (event) => this.#begin(event));
    canvas.addEventListener("pointermove", (event) => this.#extend(event));
    canvas.addEventListener("pointerup", (event) => this.#finish(event));
    canvas.addEventListener("pointercancel", (event) => this.#abandon(event));
    canvas.addEventListener("contextmenu", (event) => this.#live && event.preventDefault());
    $("undo").addEventListener("click", () => this.#step(this.#done, this.#undone));
    $("redo").addEventListener("click", () => this.#step(this.#undone, this.#done));
    $("clear").addEventListener("click", () => this.clear());
    for (const id of ["tool", "size"]) $(id).addEventListener("change", () => this.#showCursor());
    new ResizeObserver(() => this.#fit()).observe(canvas);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.#fit());
  }

  /** The search form's fields. */
  get fields() {
    return this.#file ? [["image", this.#file], ...this.eyes.fields] : [];
  }

  get isEmpty() {
    return !this.#file;
  }

  placeEyes() {
    this.eyes.place();
  }

  clear() {
    if (!this.#strokes.length) return;
    this.#undone = [];
    this.#step([CLEAR], this.#done);
  }

  get #strokes() {
    return this.#done.slice(this.#done.lastIndexOf(CLEAR) + 1);
  }

  #fit() {
    if (!this.#canvas.clientWidth) return;
    const { color, backgroundColor } = getComputedStyle(this.#canvas);
    const side = Math.round(this.#canvas.clientWidth * Math.max(devicePixelRatio, 2));
    this.#screen.prepare(side, color, backgroundColor);
    this.#screen.replay(this.#live ? [...this.#strokes, this.#live] : this.#strokes);
    this.#showCursor();
  }

  #nib(erases = checkedValue($("tool")) === "eraser") {
    return { erases, size: checkedValue($("size")) * (erases ? ERASER_SCALE : 1) };
  }

  #showCursor() {
    const radius = Math.max((this.#nib().size * this.#canvas.clientWidth) / UNITS / 2, 2);
    const middle = Math.ceil(radius) + 2;
    const ring = (colour, width) =>
      `<circle cx="${middle}" cy="${middle}" r="${radius}" fill="none" stroke="${colour}" stroke-width="${width}"/>`;
    const image = `<svg xmlns="http://www.w3.org/2000/svg" width="${2 * middle}" height="${2 * middle}">${ring("white", 3)}${ring("black", 1.2)}</svg>`;
    this.#canvas.style.cursor = `url("data:image/svg+xml,${encodeURIComponent(image)}") ${middle} ${middle}, crosshair`;
  }

  #begin(event) {
    if (event.pointerType === "pen" && this.#live?.type === "touch") this.#abandon(this.#live);
    const isPalm = event.pointerType === "touch" && event.timeStamp - this.#stylusSeen < PALM_MS;
    const upsideDown = Boolean(event.buttons & ERASER_END);
    if (this.#live || isPalm || (event.button !== 0 && !upsideDown)) return;
    this.#canvas.setPointerCapture(event.pointerId);
    document.activeElement.blur(); // so that shortcuts do not go to the words
    const { pointerId, pointerType: type } = event;
    this.#live = { ...this.#nib(upsideDown || undefined), points: [], pointerId, type };
    this.#add([event]);
  }

  #extend(event) {
    if (event.pointerType === "pen") this.#stylusSeen = event.timeStamp;
    if (event.pointerId !== this.#live?.pointerId) return;
    const samples = event.getCoalescedEvents?.() ?? [];
    this.#add(samples.length ? samples : [event]);
  }

  #add(events, steadying = STEADYING) {
    const stroke = this.#live;
    const from = stroke.points.length;
    const { left, top, width } = this.#canvas.getBoundingClientRect();
    for (const event of events) {
      const x = ((event.clientX - left) * UNITS) / width;
      const y = ((event.clientY - top) * UNITS) / width;
      const last = stroke.points.at(-1);
      const wanted = stroke.size * (stroke.erases ? 1 : weight(event, last, x, y));
      const ease = (before, after, share) => (last ? before + (after - before) * share : after);
      // Steadying is for tremor. A long jump is meant, and following it by halves would cut corners.
      const share = last ? Math.min(steadying + Math.hypot(x - last.x, y - last.y) / 60, 1) : 1;
      stroke.points.push({
        x: ease(last?.x, x, share),
        y: ease(last?.y, y, share),
        width: ease(last?.width, wanted, 0.3),
        time: event.timeStamp,
      });
    }
    this.#screen.paint(stroke, from);
    $("pad-hint").hidden = true;
  }

  #finish(event) {
    if (event.pointerId !== this.#live?.pointerId) return;
    this.#add([event, event], 1); // twice, as the line stops midway between its last two points
    this.#done.push(this.#live);
    this.#query.paint(this.#live);
    this.#live = null;
    this.#undone = [];
    this.#publish();
  }

  #abandon({ pointerId }) {
    if (pointerId !== this.#live?.pointerId) return;
    this.#live = null;
    this.#screen.replay(this.#strokes);
    $("pad-hint").hidden = Boolean(this.#file);
  }

  #step(from, to) {
    if (this.#live || !from.length) return;
    to.push(from.pop());
    for (const sheet of [this.#screen, this.#query]) sheet.replay(this.#strokes);
    this.#publish();
  }

  #publish() {
    this.#file = this.#query.hasDarkMarks() ? toPng(this.#query.canvas) : null;
    if (!this.#file) this.eyes.forget();
    this.#changed();
    $("pad-hint").hidden = Boolean(this.#file);
    $("undo").disabled = !this.#done.length;
    $("redo").disabled = !this.#undone.length;
    $("clear").disabled = !this.#strokes.length;
  }
}

/** A stylus presses. A mouse or finger cannot, so its line thins a little with speed, as ink does. */
function weight(event, last, x, y) {
  if (event.pointerType === "pen") return 0.3 + 1.4 * event.pressure;
  if (!last) return 1;
  const speed = Math.hypot(x - last.x, y - last.y) / Math.max(event.timeStamp - last.time, 4);
  return 1.1 - 0.35 * Math.min(speed / 4, 1);
}
