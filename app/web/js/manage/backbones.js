// The dialog that picks a backbone, for a new collection or for a re-index.
import { adminPath, api } from "../api.js";
import { $, h, onSubmit } from "../dom.js";
import { bytes, sentence } from "../format.js";
import { choose, refresh, store } from "../store.js";

const form = $("backbone-form");
let subject = null; // the collection to re-index, or null for a new one

export function setUpBackboneDialog() {
  $("new-collection").addEventListener("click", () => open(null));
  $("reindex").addEventListener("click", () => open(store.collection));
  $("backbones").addEventListener("change", offerRegions);
  onSubmit(form, async ({ collection, folder, backbone, regions }) => {
    const json = { backbone: backbone.value };
    const wanted = regions.checked && !$("regions").hidden;
    if (wanted !== Boolean(subject?.regions)) json.regions = wanted;
    if (subject) {
      await api(`${adminPath(subject.name)}/reindex`, { method: "POST", json });
    } else {
      Object.assign(json, { name: collection.value.trim(), folder: folder.value.trim() || undefined });
      choose((await api("/admin/collections", { method: "POST", json })).name);
    }
    await refresh();
    $("backbone-dialog").close();
  });
}

function open(collection) {
  subject = collection;
  form.reset();
  form.querySelector(".error").textContent = "";
  form.elements.regions.checked = Boolean(collection?.regions);
  $("naming").hidden = $("naming").disabled = Boolean(collection);
  $("backbone-title").textContent = collection ? `Re-index ${collection.name}` : "New collection";
  $("backbone-submit").textContent = collection ? "Re-index" : "Create";
  $("backbone-hint").textContent = collection
    ? `Searches go on with ${collection.backbone} until the new index is complete.`
    : "The backbone decides what counts as alike. You can change it later.";
  const fitting = store.backbones.filter(({ media }) => !collection || media === (store.backbone?.media ?? media));
  $("backbones").replaceChildren(...fitting.sort((one, other) => place(one) - place(other)).map(offer));
  offerRegions();
  $("backbone-dialog").showModal();
  $("backbones").querySelector(":checked")?.parentElement.scrollIntoView({ block: "nearest" });
}

/** The default, the user's own, the other ready ones, and last those that cannot be chosen. */
const place = (backbone) => (backbone.default ? 0 : backbone.trained_from ? 1 : backbone.needs_training ? 3 : 2);

function offerRegions() {
  const chosen = $("backbones").querySelector(":checked")?.value;
  $("regions").hidden = !store.backbones.find(({ name }) => name === chosen)?.regions;
}

function offer(backbone) {
  const { name, needs_training: disabled } = backbone;
  const current = name === subject?.backbone;
  const label = choice(backbone, { checked: subject ? current : backbone.default, disabled }, current && "in use");
  if (disabled) {
    const command = h("code", {}, "inkseek train");
    label.append(h("span", { className: "purpose" }, "Train it first, under Your backbones or with ", command, "."));
  }
  return label;
}

/** One row of a list of backbones. `state` holds its radio's properties. */
export function choice(backbone, state, note) {
  const { name, purpose, licence, media, size_mb: size, needs_training: untrained, trained_from: base } = backbone;
  const notes = [
    note,
    media === "audio" && "for recordings",
    untrained && "untrained",
    base ? `trained from ${base}` : size && bytes(size * 1e6),
    licence,
  ];
  return h(
    "label",
    {},
    h("input", { type: "radio", name: "backbone", value: name, required: true, ...state }),
    h("strong", {}, name),
    h("span", { className: "hint" }, sentence(notes)),
    h("span", { className: "purpose" }, purpose),
  );
}
