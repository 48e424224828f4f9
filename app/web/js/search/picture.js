// A picture as the query, and the box that picks a part of it.
import { $, h, onPick } from "../dom.js";
import { Eyes } from "./eyes.js";
import { ARROWS, clamp } from "./geometry.js";
import { toPng } from "./sheet.js";

const MIN_BOX = 0.02; // of the picture's side; a smaller drag is a click
const STEP = 0.05;
const CROP_SIDE = 640; // px
const WHOLE = [0, 0, 1, 1];

export class Picture {
  #file = null;
  #preview = null;
  #box = null; // [left, top, right, bottom], in shares of the picture
  #anchor = null;
  #changed;

  constructor(changed) {
    this.#changed = changed;
    this.eyes = new Eyes($("picture-eyes"), changed);
    const frame = $("frame");
    frame.addEventListener("pointerdown", (event) => {
      if (event.button !== 0) return;
      frame.setPointerCapture(event.pointerId);
      this.#anchor = shareAt(event);
    });
    frame.addEventListener("pointermove", (event) => this.#anchor && drawBox(this.#dragged(event)));
    frame.addEventListener("pointerup", (event) => this.#anchor && this.#setBox(this.#dragged(event)));
    frame.addEventListener("pointercancel", () => this.#setBox(this.#box));
    frame.addEventListener("keydown", (event) => this.#nudge(event));
    onPick($("pick-picture"), $("picture-file"), ([file]) => this.set(file));
    $("unbox").addEventListener("click", () => this.#setBox(null));
    $("remove-picture").addEventListener("click", () => this.set(null));
    this.#render();
  }

  /** The search form's fields. */
  get fields() {
    if (!this.#file) return [];
    if (this.#isRedrawn) return [["image", this.#crop()], ...this.eyes.fields];
    const box = this.#box?.map((share, index) => Math.round(share * this.#extent[2 + (index % 2)]));
    return [["image", this.#file], ...(box ? [["box", box.join()]] : []), ...this.eyes.fields];
  }

  get isEmpty() {
    return !this.#file;
  }

  placeEyes() {
    this.eyes.place(this.#box ?? WHOLE);
  }

  async set(file) {
    this.#preview?.remove();
    this.#file = file;
    this.#preview = this.#box = null;
    this.eyes.forget();
    this.eyes.fit(null);
    // An answer about eyes needs the preview to be shown on. Any other search starts at once.
    const waits = this.eyes.areWanted;
    if (!waits) this.#changed();
    const preview = file && (await previewOf(file));
    if (file !== this.#file) return;
    this.#preview = preview;
    if (preview) {
      $("picture-panel").style.setProperty("--ratio", ratioOf(preview));
      $("frame").prepend(preview);
    }
    this.#render();
    if (this.eyes.areWanted || waits) this.#changed();
  }

  /** The browser and the server may each give an SVG another size, so its pixels mean nothing. */
  get #isRedrawn() {
    return this.#preview && this.#file.type === "image/svg+xml" && (this.#box || this.eyes.areWanted);
  }

  /** Where the whole preview lies in the pixels that are sent: [left, top, width, height]. */
  get #extent() {
    if (this.#file.type !== "image/svg+xml") return [0, 0, this.#preview.naturalWidth, this.#preview.naturalHeight];
    const [left, top, right, bottom] = this.#box ?? WHOLE;
    const ratio = ratioOf(this.#preview);
    const height = CROP_SIDE / Math.max((right - left) * ratio, bottom - top);
    return [-left * height * ratio, -top * height, height * ratio, height];
  }

  #dragged(event) {
    const [[x0, y0], [x1, y1]] = [this.#anchor, shareAt(event)];
    if (Math.abs(x1 - x0) < MIN_BOX || Math.abs(y1 - y0) < MIN_BOX) return null;
    return [Math.min(x0, x1), Math.min(y0, y1), Math.max(x0, x1), Math.max(y0, y1)];
  }

  #nudge(event) {
    if (event.key === "Escape") this.#setBox(null);
    if (!ARROWS[event.key]) return;
    event.preventDefault();
    if (!this.#box) return this.#setBox([0.25, 0.25, 0.75, 0.75]);
    const box = [...this.#box];
    ARROWS[event.key].forEach((direction, axis) => {
      const [start, end] = [box[axis], box[axis + 2]];
      const least = event.shiftKey ? start + MIN_BOX - end : -start;
      const change = clamp(direction * STEP, least, 1 - end);
      box[axis + 2] += change;
      if (!event.shiftKey) box[axis] += change;
    });
    this.#setBox(box);
  }

  #setBox(box) {
    this.#anchor = null;
    if (box !== this.#box) this.eyes.forget(); // a box chooses among faces
    this.#box = this.#preview && box;
    this.#render();
    this.#changed();
  }

  #crop() {
    const [left, top, right, bottom] = this.#box ?? WHOLE;
    const [x, y, width, height] = this.#extent;
    const canvas = h("canvas", { width: (right - left) * width, height: (bottom - top) * height });
    canvas.getContext("2d").drawImage(this.#preview, x, y, width, height);
    return toPng(canvas);
  }

  #render() {
    const [title, text] = this.#file
      ? [this.#file.name, "This browser cannot show it, so the whole file is the query."]
      : ["Drop or paste a picture", "A scan, a photo, a screenshot or a crop."];
    $("picture-hint").querySelector("strong").textContent = title;
    $("picture-hint").querySelector("span").textContent = text;
    $("picture-hint").hidden = Boolean(this.#preview);
    $("frame").hidden = !this.#preview;
    $("box-hint").hidden = !this.#preview || Boolean(this.#box);
    $("unbox").hidden = !this.#box;
    $("remove-picture").disabled = !this.#file;
    drawBox(this.#box);
    this.eyes.fit(this.#preview && this.#extent);
  }
}

const ratioOf = (preview) => preview.naturalWidth / preview.naturalHeight || 1;

function previewOf(file) {
  const image = h("img", { alt: "", src: URL.createObjectURL(file) });
  return image
    .decode()
    .then(() => image, () => null)
    .finally(() => URL.revokeObjectURL(image.src));
}

function shareAt({ clientX, clientY }) {
  const { left, top, width, height } = $("frame").getBoundingClientRect();
  return [clamp((clientX - left) / width), clamp((clientY - top) / height)];
}

function drawBox(box) {
  $("box").hidden = !box;
  if (!box) return;
  const [left, top, right, bottom] = box;
  const insets = [top, 1 - right, 1 - bottom, left];
  $("box").style.inset = insets.map((share) => `${100 * share}%`).join(" ");
}
