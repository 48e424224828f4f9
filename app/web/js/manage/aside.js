// The images that cannot be searched: failed, missing and deleted ones.
import { adminPath, api } from "../api.js";
import { confirmed, toast } from "../dialogs.js";
import { $, h, keyedList } from "../dom.js";
import { counted, withPage } from "../format.js";
import { store } from "../store.js";
import { action } from "./action.js";

const PAGE = 20;
const KINDS = {
  failed: ["Failed files", "Repair or replace a file, and it is tried again."],
  missing: ["Missing files", "Their tags and metadata are kept in case the files come back."],
  excluded: ["Deleted from the collection", "Their files are still in the folder."],
};

const showPanels = keyedList($("set-aside"), (list) => JSON.stringify(list), createPanel);

export function showSetAside() {
  const { collection } = store;
  const lists = Object.keys(KINDS).map((status) => ({ name: collection.name, status, count: collection[status] }));
  showPanels(lists.filter(({ count }) => count));
}

export function fileRow(name, reason, button) {
  return h("li", {}, h("div", {}, h("strong", {}, name), reason && h("p", { className: "hint" }, reason)), button);
}

function createPanel({ name, status, count }) {
  const [title, advice] = KINDS[status];
  const rows = h("ul", { className: "rows" });
  const more = h("button", { className: "button", hidden: true, onclick: load }, "Show more");
  let after = 0;

  async function load() {
    more.hidden = true;
    try {
      const page = await api(`${adminPath(name)}/images`, { query: { status, after, limit: PAGE } });
      for (const image of page.images) {
        const restore = status === "excluded" && restoreButton(name, image);
        rows.append(fileRow(withPage(image.name, image), image.error, restore));
      }
      after = page.next;
    } catch (problem) {
      toast(problem.message);
    }
    more.hidden = after === null;
  }

  load();
  const heading = h("div", {}, h("h3", {}, title), h("p", { className: "hint" }, advice));
  const head = h("div", { className: "spread" }, heading, status === "missing" && forgetButton(name, count));
  return h("section", { className: "panel", "aria-label": title }, head, rows, more);
}

function restoreButton(name, image) {
  const onclick = action(() => api(`${adminPath(name)}/images/${image.id}/restore`, { method: "POST" }));
  return h("button", { className: "button", "aria-label": `Restore ${image.name}`, onclick }, "Restore");
}

function forgetButton(name, count) {
  const onclick = action(async () => {
    const title = `Forget ${counted(count, `missing ${store.noun}`)}?`;
    if (await confirmed(title, "Their tags and metadata are lost for good.", "Forget")) {
      await api(`${adminPath(name)}/prune`, { method: "POST" });
    }
  });
  return h("button", { className: "button danger", onclick }, "Forget…");
}
