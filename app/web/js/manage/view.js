import { adminPath, api } from "../api.js";
import { confirmed, toast } from "../dialogs.js";
import { $, h, keyedList, setText, showText } from "../dom.js";
import { counted, number, sentence } from "../format.js";
import { choose, store } from "../store.js";
import { action } from "./action.js";
import { showSetAside } from "./aside.js";
import { setUpBackboneDialog } from "./backbones.js";
import { showJobs, showTrainingJobs } from "./jobs.js";
import { setUpTraining, showTrained } from "./training.js";
import { setUpUploads } from "./uploads.js";

const showShelf = keyedList(
  $("shelf"),
  ({ name }) => name,
  ({ name }) => h("li", {}, h("button", { onclick: () => choose(name) }, name, h("span", { className: "hint" }))),
  ({ firstChild: button }, collection) => {
    button.ariaCurrent = String(collection === store.collection);
    setText(button.lastChild, number(collection.images));
  },
);

const showCounts = keyedList(
  $("counts"),
  ([label]) => label,
  ([label]) => h("div", {}, h("dt", {}, label), h("dd")),
  (entry, [, count]) => setText(entry.lastChild, number(count)),
);

export function setUpManage() {
  setUpBackboneDialog();
  setUpTraining();
  setUpUploads();
  $("scan").addEventListener("click", action(scan));
  $("delete-collection").addEventListener("click", action(deleteCollection));
}

export function showManage() {
  const { collection } = store;
  showShelf(store.collections);
  showTrained();
  showTrainingJobs();
  $("overview").hidden = !collection;
  $("no-collections").hidden = Boolean(collection);
  if (!collection) return;
  const { name, backbone, regions, folder, images, pending, failed, skipped } = collection;
  setText($("overview-title"), name);
  setText($("overview-about"), sentence([backbone, regions && "finds fragments", folder ?? "uploads only"]));
  showText($("folder-problem"), collection.folder_problem);
  $("scan").hidden = !folder;
  const others = Object.values(skipped).reduce((sum, count) => sum + count, 0);
  const counts = [["searchable", images], ["waiting", pending], ["failed", failed]];
  showCounts(others ? [...counts, ["other files skipped", others]] : counts);
  showJobs();
  showSetAside();
}

function scan() {
  return api(`${adminPath(store.collection.name)}/scan`, { method: "POST" });
}

async function deleteCollection() {
  const { name, images, folder } = store.collection;
  const loss = `Its index of ${counted(images, store.noun)} goes for good, with its uploads, tags and metadata.`;
  if (!(await confirmed(`Delete ${name}?`, folder ? `${loss} Its folder is not touched.` : loss))) return;
  await api(adminPath(name), { method: "DELETE" });
  choose("default");
  toast(`Deleted ${name}.`);
}
