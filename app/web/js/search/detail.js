// One picture at full size, or one recording to play, with its facts and what can be done to it.
import { adminPath, api, local } from "../api.js";
import { confirmed } from "../dialogs.js";
import { $, h, onSubmit } from "../dom.js";
import { baseName, bytes, commaList, number, withPage } from "../format.js";
import { icon } from "../icons.js";
import { store } from "../store.js";
import { markMatch, mount } from "./card.js";

export class Detail {
  #dialog = $("detail");
  #saving = Promise.resolve();
  #handlers;
  #image;
  #index;

  /** `handlers` has `feed`, `steer`, `filterByTag`, `edited`, `deleted` and `closed`. */
  constructor(handlers) {
    this.#handlers = handlers;
    $("previous").addEventListener("click", () => this.#attempt(() => this.#move(-1)));
    $("next").addEventListener("click", () => this.#attempt(() => this.#move(1)));
    $("copy").addEventListener("click", copyPath);
    $("delete-image").addEventListener("click", () => this.#attempt(() => this.#delete()));
    for (const sign of ["like", "unlike"]) {
      $(`detail-${sign}`).addEventListener("click", () => {
        this.#leave();
        handlers.steer(this.#image, sign);
      });
    }
    const addTags = async ({ tags }) => {
      const added = commaList(tags.value);
      await this.#retag((old) => [...old, ...added]);
      tags.form.reset();
    };
    onSubmit($("tag-form"), addTags, $("detail-error"));
    $("player").addEventListener("play", () => $("recording-player").pause());
    $("player").addEventListener("error", () => {
      $("detail-error").textContent = "It cannot be played here. Download it, or check that the file is still there.";
    });
    this.#dialog.addEventListener("close", () => {
      if (!this.#dialog.open) cue(null);
      if (!this.#dialog.open && this.#index !== null) handlers.closed(this.#index);
    });
  }

  open(image, index) {
    const feed = this.#handlers.feed();
    this.#image = image;
    this.#index = index;
    $("detail-title").textContent = withPage(baseName(image), image);
    $("detail-stage").replaceChildren(stage(image));
    cue(store.holdsAudio ? image : null);
    $("detail-caution").hidden = !store.takes("eyes") || image.score === undefined;
    $("facts").replaceChildren(...facts(image));
    $("path").value = pathOf(image);
    $("copy").lastChild.textContent = "Copy";
    $("download").href = local(image.download_url);
    $("detail-error").textContent = "";
    $("detail-unlike").hidden = image.score === undefined;
    $("previous").disabled = index === 0;
    $("next").disabled = index >= feed.length - 1 && !feed.hasMore;
    $("tag-form").hidden = $("delete-image").hidden = !store.isAdmin;
    this.#showTags();
    if (!this.#dialog.open) this.#dialog.showModal();
    $("path").scrollLeft = $("path").scrollWidth; // a long path's end says more than its start
  }

  /** Closes without going back to the picture's card, because the grid is about to change. */
  #leave() {
    this.#index = null;
    this.#dialog.close();
  }

  async #attempt(action) {
    try {
      await action();
    } catch (problem) {
      if (problem.name !== "AbortError") $("detail-error").textContent = problem.message;
    }
  }

  async #move(step) {
    const [feed, index] = [this.#handlers.feed(), this.#index + step];
    await feed.load(index, index);
    if (this.#dialog.open && feed.at(index)) this.open(feed.at(index), index);
  }

  #showTags() {
    const chips = this.#image.tags.map((tag) => {
      const filter = () => {
        this.#leave();
        this.#handlers.filterByTag(tag);
      };
      const remove = () => this.#attempt(() => this.#retag((old) => old.filter((each) => each !== tag)));
      return h(
        "li",
        {},
        h("button", { title: "Show only pictures with this tag", onclick: filter }, tag),
        store.isAdmin && h("button", { "aria-label": `Remove the tag ${tag}`, onclick: remove }, icon("close")),
      );
    });
    $("tags").replaceChildren(...chips);
  }

  /** Each edit sends the whole list, so it waits for the one before. */
  #retag(change) {
    const [image, address] = [this.#image, addressOf(this.#image)];
    const save = async () => {
      const saved = await api(address, { method: "PATCH", json: { tags: change(image.tags) } });
      image.tags = saved.tags;
      this.#showTags();
      this.#handlers.edited();
    };
    return (this.#saving = this.#saving.then(save, save));
  }

  async #delete() {
    const image = this.#image;
    const consequence = image.uploaded
      ? "The upload is removed for good, with its tags and metadata."
      : "It leaves the collection, but its file stays in the folder. You can restore it under Manage.";
    if (!(await confirmed(`Delete ${withPage(baseName(image), image)}?`, consequence))) return;
    await api(addressOf(image), { method: "DELETE" });
    this.#leave();
    this.#handlers.deleted(image);
  }
}

const addressOf = (image) => `${adminPath(store.collection.name)}/images/${image.id}`;

/** The thumbnail stands in until the full picture has arrived. */
function stage(image) {
  const mounted = mount(image.thumbnail_url, image.name);
  const full = h("img", { src: local(image.image_url), alt: image.name });
  const swap = () => {
    mounted.firstChild.replaceWith(full);
    mounted.classList.remove("broken");
  };
  const explain = () => {
    if (!mounted.isConnected) return;
    $("detail-error").textContent = "Only the thumbnail can be shown. Check that the file is still there.";
  };
  full.decode().then(swap, explain);
  markMatch(mounted, image);
  return mounted;
}

/** Gives the player a recording, or silences and hides it. */
function cue(recording) {
  const player = $("player");
  player.hidden = !recording;
  if (recording) player.src = local(recording.download_url);
  else player.removeAttribute("src");
  player.load();
}

function facts(image) {
  const text = (value) => (typeof value === "string" ? value : JSON.stringify(value));
  const known = [
    ["Score", image.score?.toFixed(3)],
    ["Size", !store.holdsAudio && image.width && `${number(image.width)} × ${number(image.height)} px`],
    ["File", `${bytes(image.size)}${image.uploaded ? ", uploaded" : ""}`],
    ["External id", image.external_id],
  ].filter(([, value]) => value);
  return [...known, ...Object.entries(image.metadata)].flatMap(([name, value]) => [
    h("dt", {}, name),
    h("dd", {}, text(value)),
  ]);
}

function pathOf(image) {
  const { folder } = store.collection;
  if (!folder || image.uploaded) return image.name;
  const separator = folder.startsWith("/") ? "/" : "\\";
  return [folder.replace(/[/\\]$/, ""), ...image.name.split("/")].join(separator);
}

async function copyPath() {
  $("path").select();
  // Over plain HTTP on a network, there is no clipboard API.
  const copied = await navigator.clipboard?.writeText($("path").value).then(() => true, () => false);
  $("copy").lastChild.textContent = copied || document.execCommand("copy") ? "Copied" : "Press Ctrl C";
}
