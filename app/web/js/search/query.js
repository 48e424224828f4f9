// Everything on the desk, read as the fields of one search.
import { local } from "../api.js";
import { $, checkedValue, h, onDrop } from "../dom.js";
import { commaList } from "../format.js";
import { icon } from "../icons.js";
import { Pad } from "./pad.js";
import { Picture } from "./picture.js";

const TYPING_MS = 250;

export class Query {
  #pad = new Pad(() => this.#changed());
  #picture = new Picture(() => this.#changed());
  #examples = new Map(); // by image id: {image, sign}, where the sign is "like" or "unlike"
  #filters = $("filters").elements;
  #listener;
  #timer;

  constructor(listener) {
    this.#listener = listener;
    $("source").addEventListener("change", () => this.#showSource(checkedValue($("source"))));
    $("match").addEventListener("change", () => this.#changed());
    for (const form of [$("words-form"), $("filters")]) {
      for (const type of ["input", "reset"]) form.addEventListener(type, () => this.#changed(TYPING_MS));
      form.addEventListener("submit", (event) => {
        event.preventDefault();
        this.#changed();
      });
    }
    $("filter-panel").addEventListener("toggle", ({ target }) => {
      if (target.open) target.scrollIntoView({ block: "nearest" });
    });
    onDrop($("search-view"), ({ files }) => this.#takePicture(files));
    document.addEventListener("paste", ({ clipboardData }) => {
      if (!$("search-view").hidden && !$("detail").open) this.#takePicture(clipboardData.files);
    });
  }

  /** The fields that browsing takes too. */
  get narrowing() {
    const { folder, tag, meta } = this.#filters;
    // A comma starts another pair only where a key follows, so a value may hold commas.
    const pairs = meta.validity.valid ? meta.value.split(/,(?=[^,=]+=)/) : [];
    return [
      ["folder", folder.value.trim()],
      ...commaList(tag.value).map((each) => ["tag", each]),
      ...pairs.map((pair) => ["meta", pair.trim().replace(/\s*=\s*/, "=")]),
    ].filter(([, value]) => value);
  }

  get filters() {
    const { min_score: least, collapse } = this.#filters;
    const ranking = [["min_score", least.value], ["collapse", collapse.checked && "true"]];
    return [...this.narrowing, ...ranking.filter(([, value]) => value)];
  }

  /** Null while there is nothing to search for. */
  get fields() {
    const sketch = this.#pad.file ? [["image", this.#pad.file]] : [];
    const words = $("words").disabled ? "" : $("words").value.trim();
    const wanted = [
      ...(checkedValue($("source")) === "sketch" ? sketch : this.#picture.fields),
      ...(words ? [["text", words]] : []),
      ...[...this.#examples].map(([id, { sign }]) => [sign, id]),
    ];
    if (wanted.every(([name]) => name === "unlike")) return null;
    return [...wanted, ["match", checkedValue($("match"))], ...this.filters];
  }

  adaptTo(backbone) {
    const takesWords = backbone?.queries.includes("text") ?? true;
    $("words").disabled = !takesWords;
    $("words").placeholder = takesWords
      ? "Add words, or search by words alone"
      : `${backbone.name} does not take words`;
  }

  steer(image, sign) {
    this.#examples.set(image.id, { image, sign });
    this.#showExamples();
    this.#changed();
  }

  /** Drops one stored example, or all of them, without searching. */
  forget(image) {
    if (image) this.#examples.delete(image.id);
    else this.#examples.clear();
    this.#showExamples();
  }

  filterByTag(tag) {
    this.#filters.tag.value = tag;
    $("filter-panel").open = true;
    this.#changed();
  }

  reset() {
    this.forget();
    for (const form of [$("words-form"), $("filters")]) form.reset();
    this.#pad.clear();
    this.#picture.set(null);
    this.#showSource("sketch");
  }

  #takePicture([file]) {
    if (!file) return;
    this.#picture.set(file);
    this.#showSource("picture");
  }

  #showSource(source) {
    $("source").querySelector(`[value=${source}]`).checked = true;
    for (const name of ["sketch", "picture"]) $(`${name}-panel`).hidden = name !== source;
    this.#changed();
  }

  #showExamples() {
    const chips = [...this.#examples.values()].map(({ image, sign }) => {
      const label = `Remove: ${sign === "like" ? "more" : "less"} like ${image.name}`;
      const onclick = () => {
        this.forget(image);
        this.#changed();
      };
      const thumbnail = h("img", { src: local(image.thumbnail_url), alt: "" });
      const properties = { className: sign, title: label, "aria-label": label, onclick };
      return h("li", {}, h("button", properties, thumbnail, icon(sign === "like" ? "plus" : "minus")));
    });
    $("examples").replaceChildren(...chips);
    $("examples").hidden = !chips.length;
  }

  /** Changes that come together make one search. */
  #changed(delay = 0) {
    clearTimeout(this.#timer);
    const timer = (this.#timer = setTimeout(() => this.#publish(), delay));
    if (!delay) queueMicrotask(() => timer === this.#timer && this.#publish());
  }

  #publish() {
    clearTimeout(this.#timer);
    $("filter-count").textContent = this.filters.length;
    $("filter-count").hidden = !this.filters.length;
    this.#listener();
  }
}
