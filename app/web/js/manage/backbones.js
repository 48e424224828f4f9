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
  onSubmit(form, async ({ collection, folder, backbone, regions }) => {
    const json = { backbone: backbone.value };
    if (regions.checked !== Boolean(subject?.regions)) json.regions = regions.checked;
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
  $("backbones").replaceChildren(...fitting.map(choice));
  $("backbone-dialog").showModal();
}

function choice(backbone) {
  const { name, purpose, licence, size_mb: size, needs_training: untrained } = backbone;
  const current = name === subject?.backbone;
  const checked = subject ? current : backbone.default;
  const notes = [current && "in use", untrained && "needs inkseek train first", size && bytes(size * 1e6), licence];
  return h(
    "label",
    {},
    h("input", { type: "radio", name: "backbone", value: name, checked, required: true }),
    h("strong", {}, name),
    h("span", { className: "hint" }, sentence(notes)),
    h("span", { className: "purpose" }, purpose),
  );
}
