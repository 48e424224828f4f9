// Sends files a batch at a time. Files that are added meanwhile join the queue.
import { adminPath, api } from "../api.js";
import { toast } from "../dialogs.js";
import { $, onDrop, onPick, setText } from "../dom.js";
import { counted, number, sentence, timeLeft } from "../format.js";
import { refresh, store } from "../store.js";
import { fileRow } from "./aside.js";
import { droppedFiles, pickedFiles } from "./files.js";

const BATCH_FILES = 16;
const BATCH_BYTES = 24e6;
const LISTED_REFUSALS = 200;
const OUTCOMES = { added: "added", replaced: "replaced", updated: "updated", unchanged: "already there", refused: "refused" };

let queue = []; // {file, name, collection, replace}
let tally = {}; // files, by outcome
let sending = false;
let stopping = false;
let pace = null; // {since, done}, from when sending last began

export function setUpUploads() {
  onPick($("pick-files"), $("upload-files"), (files) => add(pickedFiles(files)));
  onPick($("pick-folder"), $("upload-folder"), (files) => add(pickedFiles(files)));
  onDrop($("manage-view"), (transfer) => add(droppedFiles(transfer)));
  $("upload-action").addEventListener("click", () => {
    if (sending) stopping = true;
    else if (queue.length) send();
    else $("upload").hidden = true;
    render();
  });
  window.addEventListener("beforeunload", (event) => sending && event.preventDefault());
}

async function add(finding) {
  if (!store.collection) return toast("Create a collection first.");
  const target = { collection: store.collection.name, replace: $("replace").checked };
  const files = await finding;
  if (!files.length) return toast("There is nothing to upload. Hidden files are skipped.");
  if (!sending) {
    [queue, tally] = [[], {}];
    $("refusals").replaceChildren();
  }
  for (const each of files) {
    if (each.error) record({ ...each, outcome: "refused" });
    else queue.push({ ...each, ...target });
  }
  $("upload-title").textContent = `Upload to ${target.collection}`;
  $("upload").hidden = false;
  if (!sending) send();
  render();
  $("upload").scrollIntoView({ block: "nearest" });
}

async function send() {
  [sending, stopping] = [true, false];
  pace = { since: performance.now(), done: doneCount() };
  $("upload-error").textContent = "";
  let most = BATCH_FILES;
  try {
    while (queue.length && !stopping) {
      const batch = nextBatch(most);
      const results = await post(batch);
      if (results) {
        queue.splice(0, batch.length);
        results.forEach(record);
      } else {
        most = Math.ceil(batch.length / 2);
      }
      render();
    }
  } catch (problem) {
    $("upload-error").textContent = `${problem.message} Press Resume to send the rest.`;
  }
  sending = false;
  render();
  refresh();
}

function nextBatch(most) {
  const [first] = queue;
  const batch = [];
  let size = 0;
  for (const each of queue.slice(0, most)) {
    size += each.file.size;
    const alike = each.collection === first.collection && each.replace === first.replace;
    if (batch.length && (size > BATCH_BYTES || !alike)) break;
    batch.push(each);
  }
  return batch;
}

/** A result for each file, or null if the server takes only smaller batches. */
async function post(batch) {
  const [{ collection, replace, name }] = batch;
  const form = new FormData();
  for (const each of batch) form.append("images", each.file, each.name);
  form.append("replace", replace);
  try {
    return (await api(`${adminPath(collection)}/images`, { method: "POST", form })).results;
  } catch (problem) {
    if (problem.body?.results) return problem.body.results;
    if (problem.status !== 413) throw problem;
    return batch.length > 1 ? null : [{ name, outcome: "refused", error: problem.message }];
  }
}

function record({ name, outcome, error }) {
  tally[outcome] = (tally[outcome] ?? 0) + 1;
  if (error && tally.refused <= LISTED_REFUSALS) $("refusals").append(fileRow(name, error));
}

const doneCount = () => Object.values(tally).reduce((sum, count) => sum + count, 0);

function render() {
  const done = doneCount();
  const total = done + queue.length;
  const sent = done - pace.done;
  const parts = [
    queue.length ? `${number(done)} of ${counted(total, "file")}` : "Finished",
    ...Object.entries(OUTCOMES).map(([outcome, words]) => tally[outcome] && `${number(tally[outcome])} ${words}`),
    tally.refused > LISTED_REFUSALS && `the first ${LISTED_REFUSALS} are listed`,
    sending && sent && timeLeft(((performance.now() - pace.since) / 1000 / sent) * queue.length),
  ];
  setText($("upload-status"), sentence(parts));
  setText($("upload-action"), sending ? (stopping ? "Stopping…" : "Stop") : queue.length ? "Resume" : "Dismiss");
  $("upload-progress").value = done / total;
}
