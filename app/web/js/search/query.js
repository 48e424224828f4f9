// Everything on the desk, read as the fields of one search.
import { local } from "../api.js";
import { $, checkedValue, h, onDrop } from "../dom.js";
import { commaList } from "../format.js";
import { icon } from "../icons.js";
import { store } from "../store.js";
import { Pad } from "./pad.js";
import { Picture } from "./picture.js";
import { Recording } from "./recording.js";

const TYPING_MS = 250;
const LABELS = 3;

export class Query {
  #sources = {
    sketch: new Pad((delay) => this.#changed(delay)),
    picture: new Picture((delay) => this.#changed(delay)),
    recording: new Recording(() => this.#changed()),
  };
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
    $("eyes-action").addEventListener("click", () => {
      if (this.source.eyes.arePlaced) this.source.eyes.findAutomatically();
      else this.source.placeEyes();
    });
    onDrop($("search-view"), ({ files }) => this.#takeFile(files));
    document.addEventListener("paste", ({ clipboardData }) => {
      if (!$("search-view").hidden && !$("detail").open) this.#takeFile(clipboardData.files);
    });
  }

  /** The pad, picture or recording, whichever is on show. */
  get source() {
    return this.#sources[store.holdsAudio ? "recording" : checkedValue($("source"))];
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
    const words = $("words").disabled ? "" : $("words").value.trim();
    const wanted = [
      ...this.source.fields,
      ...(words ? [["text", words]] : []),
      ...[...this.#examples].map(([id, { sign }]) => [sign, id]),
    ];
    if (wanted.every(([name]) => name === "unlike")) return null;
    return [...wanted, ["match", $("match").hidden ? "subject" : checkedValue($("match"))], ...this.filters];
  }

  /** Within one folder a vote says nothing, and a face's would be read as an identification. */
  get extras() {
    const votes = !this.#filters.folder.value.trim() && !store.takes("eyes");
    return [["explain", true], ...(votes ? [["labels", LABELS]] : [])];
  }

  /** Shows only what the collection's backbone can be asked with. */
  adapt() {
    const faces = store.takes("eyes");
    $("words-form").hidden = $("words").disabled = !store.takes("text");
    $("modes").hidden = store.holdsAudio;
    $("match").hidden = store.holdsAudio || faces;
    $("search-view").classList.toggle("faces", faces);
    for (const { eyes } of Object.values(this.#sources)) eyes?.want(faces);
    this.#showPanel();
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

  /** `name` is "tag" or "folder". */
  filterBy(name, value) {
    this.#filters[name].value = value;
    $("filter-panel").open = true;
    this.#changed();
  }

  reset() {
    this.forget();
    for (const form of [$("words-form"), $("filters")]) form.reset();
    this.#sources.sketch.clear();
    for (const name of ["picture", "recording"]) this.#sources[name].set(null);
    this.#showSource("sketch");
  }

  #takeFile([file]) {
    if (!file) return;
    if (!store.holdsAudio) $("source").querySelector("[value=picture]").checked = true;
    this.#showPanel();
    this.source.set(file);
  }

  #showSource(source) {
    $("source").querySelector(`[value=${source}]`).checked = true;
    this.#showPanel();
    this.#changed();
  }

  #showPanel() {
    for (const [name, source] of Object.entries(this.#sources)) $(`${name}-panel`).hidden = source !== this.source;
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
