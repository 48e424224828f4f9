import { api } from "../api.js";
import { $, h, keyedList, setText, showText } from "../dom.js";
import { number, sentence, timeLeft } from "../format.js";
import { isActive, store } from "../store.js";
import { action } from "./action.js";

const STATES = { queued: "Waiting", running: "Running", done: "Done", failed: "Failed", cancelled: "Cancelled" };

const showRows = keyedList($("jobs"), ({ id }) => id, createRow, updateRow);

/** One row for each kind of job: the one that runs, or else the latest. Scans would bury the rest. */
export function showJobs() {
  const jobs = store.jobs.filter(({ collection }) => collection === store.collection.name);
  const foremost = ["reindex", "index"].map((kind) => {
    const alike = jobs.filter((job) => job.kind === kind);
    return alike.find(({ state }) => state === "running") ?? alike[0];
  });
  showRows(foremost.filter(Boolean));
  $("jobs-panel").hidden = !jobs.length;
}

function createRow({ id, kind, backbone }) {
  const title = kind === "index" ? "Indexing" : `Re-indexing${backbone ? ` with ${backbone}` : ""}`;
  const cancel = action(() => api(`/admin/jobs/${id}/cancel`, { method: "POST" }));
  return h(
    "li",
    {},
    h("div", {}, h("strong", {}, title), h("p", { className: "hint" }), h("p", { className: "error" })),
    h("button", { className: "button", onclick: cancel }, "Cancel"),
    h("progress", { "aria-label": title }),
  );
}

function updateRow(row, job) {
  const [text, cancel, progress] = row.children;
  const when = job.finished && new Date(job.finished).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  const parts = [
    STATES[job.state],
    job.total && `${number(job.done)} of ${number(job.total)}`,
    job.seconds_left !== null && timeLeft(job.seconds_left),
    when,
  ];
  setText(text.querySelector(".hint"), sentence(parts));
  showText(text.querySelector(".error"), job.error);
  cancel.hidden = progress.hidden = !isActive(job);
  progress.value = job.total ? job.done / job.total : 0;
}
