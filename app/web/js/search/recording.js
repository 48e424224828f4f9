// A recording as the query.
import { $, onPick } from "../dom.js";

export class Recording {
  #player = $("recording-player");
  #file = null;
  #changed;

  constructor(changed) {
    this.#changed = changed;
    onPick($("pick-recording"), $("recording-file"), ([file]) => this.set(file));
    $("remove-recording").addEventListener("click", () => this.set(null));
    // The server may read what this browser cannot play, and says so itself if it cannot.
    this.#player.addEventListener("loadedmetadata", () => (this.#player.hidden = false));
    this.#render();
  }

  /** The search form's fields. */
  get fields() {
    return this.#file ? [["image", this.#file]] : [];
  }

  get isEmpty() {
    return !this.#file;
  }

  set(file) {
    this.#file = file;
    URL.revokeObjectURL(this.#player.src);
    if (file) this.#player.src = URL.createObjectURL(file);
    else this.#player.removeAttribute("src");
    this.#player.load();
    this.#render();
    this.#changed();
  }

  #render() {
    $("recording-hint").querySelector("strong").textContent = this.#file?.name ?? "Drop a recording";
    $("recording-hint").querySelector("span").hidden = Boolean(this.#file);
    $("remove-recording").disabled = !this.#file;
    this.#player.hidden = true;
  }
}
