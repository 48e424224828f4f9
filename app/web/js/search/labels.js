// What the query probably shows, from a vote among the folders of its best matches.
import { $, h, keyedList, setText } from "../dom.js";
import { folderOf } from "../format.js";

const LEAST = 0.05; // a smaller share of the vote is noise

export class Labels {
  #folders = new Set(); // the first two that were seen; with one alone, a vote would say nothing
  #show;

  constructor(filterByFolder) {
    const create = ({ label, folder }) => {
      const properties = { title: `Show only ${folder}`, onclick: () => filterByFolder(folder) };
      return h("li", {}, h("button", properties, h("span", {}, label), " ", h("span", { className: "share" })));
    };
    const update = (chip, { confidence }) => {
      setText(chip.querySelector(".share"), `${Math.round(100 * confidence)}%`);
      chip.style.setProperty("--share", `${100 * confidence}%`);
    };
    this.#show = keyedList($("labels").querySelector("ul"), ({ folder }) => folder, create, update);
  }

  /** For another collection. */
  forget() {
    this.#folders.clear();
    this.show(null);
  }

  show(feed) {
    const folders = [];
    while (feed?.at(folders.length)) folders.push(folderOf(feed.at(folders.length)));
    for (const folder of folders) if (this.#folders.size < 2) this.#folders.add(folder);
    // A label is a folder's own name, and several folders may share it: the best match's is meant.
    const labels = (feed?.summary.labels ?? [])
      .map((each) => ({ ...each, folder: folders.find((folder) => `/${folder}`.endsWith(`/${each.label}`)) }))
      .filter(({ confidence, folder }) => confidence >= LEAST && folder);
    this.#show(labels);
    $("labels").hidden = !labels.length || this.#folders.size < 2;
  }
}
