// The user's own backbones, and the dialog that trains another.
import { api } from "../api.js";
import { confirmed, toast } from "../dialogs.js";
import { $, h, keyedList, onSubmit, setText } from "../dom.js";
import { refresh, store } from "../store.js";
import { action } from "./action.js";
import { choice } from "./backbones.js";

const form = $("training-form");

const showRows = keyedList($("trained"), ({ name }) => name, createRow, updateRow);

export function setUpTraining() {
  $("train").addEventListener("click", open);
  onSubmit(form, async ({ trained, gallery, queries, backbone }) => {
    const name = trained.value.trim();
    const replaces = store.backbones.some((each) => each.trained_from && each.name === name);
    const consequence = "The name will mean the new one. Collections keep the old one until they are re-indexed.";
    if (replaces && !(await confirmed(`Train ${name} again?`, consequence, "Train again"))) return;
    const json = { name, backbone: backbone.value, gallery: gallery.value.trim(), queries: queries.value.trim() || null };
    await api("/admin/train", { method: "POST", json });
    await refresh();
    $("training-dialog").close();
    $("training").scrollIntoView({ block: "nearest" });
  });
}

export function showTrained() {
  showRows(store.backbones.filter((each) => each.trained_from));
}

function open() {
  form.querySelector(".error").textContent = "";
  const chosen = $("bases").querySelector(":checked")?.value; // a second try keeps the first one's choices
  const bases = store.backbones.filter(({ trainable }) => trainable);
  $("bases").replaceChildren(...bases.map((each) => choice(each, { checked: chosen ? each.name === chosen : each.default })));
  $("training-dialog").showModal();
}

const addressOf = (name) => `/admin/backbones/${encodeURIComponent(name)}`;

function createRow({ name }) {
  const onclick = action(async () => {
    if (!(await confirmed(`Delete ${name}?`, "Its weights and its report go for good."))) return;
    await api(addressOf(name), { method: "DELETE" });
    toast(`Deleted ${name}.`);
  });
  const report = { href: `${addressOf(name)}/report`, target: "_blank", "aria-label": `Report on ${name}` };
  return h(
    "li",
    {},
    h("div", {}, h("strong", {}, name), h("p", { className: "hint" })),
    h(
      "div",
      { className: "actions" },
      h("a", { className: "button", ...report }, "Report"),
      h("button", { className: "button danger", "aria-label": `Delete ${name}…`, onclick }, "Delete…"),
    ),
  );
}

function updateRow(row, { name, purpose }) {
  const users = store.collections.filter(({ backbone }) => backbone === name).map((each) => each.name);
  setText(row.querySelector(".hint"), `${purpose} ${users.length ? `Used by ${users.join(", ")}.` : "No collection uses it yet."}`);
}
