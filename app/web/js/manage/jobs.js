import { api } from "../api.js";
import { $, h, keyedList, setText, showText } from "../dom.js";
import { number, sentence, timeLeft } from "../format.js";
import { isActive, store } from "../store.js";
import { action } from "./action.js";

const STATES = { queued: "Waiting", running: "Running", done: "Done", failed: "Failed", cancelled: "Cancelled" };

const REMARKS = 5; // the last ones, among which is the verdict

const TITLES = { train: "Training", reindex: "Re-indexing", index: "Indexing" };

const showOwn = keyedList($("jobs"), ({ id }) => id, createRow, updateRow);
const showTrainings = keyedList($("training-jobs"), ({ id }) => id, createRow, updateRow);

/** One row for each kind of job: the one that runs, or else the latest. Scans would bury the rest. */
export function showJobs() {
  const jobs = store.jobs.filter(({ collection }) => collection === store.collection.name);
  const foremost = ["reindex", "index"].map((kind) => {
    const alike = jobs.filter((job) => job.kind === kind);
    return alike.find(({ state }) => state === "running") ?? alike[0];
  });
  showOwn(foremost.filter(Boolean));
  $("jobs-panel").hidden = !jobs.length;
}

/** All that are active, or else the latest, unless what it made has been deleted. */
export function showTrainingJobs() {
  const jobs = store.jobs.filter(({ kind }) => kind === "train");
  const stands = ({ result }) => !result || store.backbones.some(({ name }) => name === result.name);
  showTrainings(jobs.some(isActive) ? jobs.filter(isActive) : jobs.slice(0, 1).filter(stands));
}

function createRow({ id, kind, backbone }) {
  const title = kind === "reindex" && backbone ? `${TITLES[kind]} with ${backbone}` : TITLES[kind];
  const notes = ["remarks", "error"].map((className) => h("p", { className }));
  const cancel = action(() => api(`/admin/jobs/${id}/cancel`, { method: "POST" }));
  return h(
    "li",
    {},
    h("div", {}, h("strong", {}, title), h("p", { className: "hint" }), ...notes),
    h("button", { className: "button", onclick: cancel }, "Cancel"),
    h("progress", { "aria-label": title }),
  );
}

function updateRow(row, job) {
  const [text, cancel, progress] = row.children;
  const when = job.finished && new Date(job.finished).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  const { name, details, remarks = [] } = job.result ?? {};
  const { before, after } = details?.validation ?? {};
  const parts = [
    STATES[job.state],
    name ?? (job.total && `${number(job.done)} of ${number(job.total)}`),
    after && `held-out mAP from ${before.map.toFixed(3)} to ${after.map.toFixed(3)}`,
    job.seconds_left !== null && timeLeft(job.seconds_left),
    when,
  ];
  setText(text.querySelector(".hint"), sentence(parts));
  const more = remarks.length > REMARKS ? [`The report has ${number(remarks.length - REMARKS)} more.`] : [];
  showText(text.querySelector(".remarks"), [...remarks.slice(-REMARKS), ...more].join("\n"));
  showText(text.querySelector(".error"), job.error);
  cancel.hidden = progress.hidden = !isActive(job);
  progress.value = job.total ? job.done / job.total : 0;
}
