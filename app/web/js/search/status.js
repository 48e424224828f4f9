// The words around the grid: what it shows, and what to do when it shows nothing.
import { $, h, setText, showText } from "../dom.js";
import { counted, sentence, timeLeft } from "../format.js";
import { isActive, store } from "../store.js";
import { foundNoFace } from "./sight.js";

const NO_FACE = "No face was found in the query. Place its eyes yourself, or give it more of the face.";

const manageLink = () => h("a", { href: "#manage" }, "Manage");

export function showStatus(feed, { searching, filtered }) {
  setText($("results-title"), searching ? "Matches" : "Browse");
  $("grid").classList.toggle("browsing", !searching);
  $("start-over").hidden = !searching && !filtered;
  const best = feed?.at(0);
  const summary = searching
    ? sentence([best ? "Best first" : "None", `${Math.round(feed.summary.took_ms ?? 0)} ms`])
    : sentence([counted(feed?.summary.total ?? 0, store.noun), filtered && "filtered"]);
  setText($("results-status"), summary);
  showIndexing(feed?.summary.incomplete);
  $("empty").hidden = Boolean(feed?.length);
  if (feed?.length) return;
  const [title, ...advice] = whyEmpty(searching, filtered);
  $("empty").querySelector("h3").textContent = title;
  $("empty").querySelector("p").replaceChildren(...advice);
}

export function showSlowness() {
  setText($("results-status"), "Still working. A first search has to load its model.");
}

export function showIndexing(incomplete) {
  const { name, pending } = store.collection ?? {};
  const job = store.jobs.find((each) => each.collection === name && each.kind === "index" && isActive(each));
  const left = job?.seconds_left ? `, ${timeLeft(job.seconds_left)}` : "";
  const state = pending ? `${counted(pending, store.noun)} to go${left}` : "the folder is being read";
  const stopped = pending && store.isAdmin && !job;
  const text = stopped
    ? `Indexing is paused, with ${state}. Press Scan now under Manage to go on.`
    : `Still indexing: ${state}. Search meanwhile, and the rest will join in.`;
  showText($("indexing"), (pending || incomplete) && text);
}

/** `stale` says that the pictures on show belong to an earlier query. */
export function showFailure(problem, stale) {
  $("results-error").hidden = !problem;
  $("grid").classList.toggle("stale", Boolean(problem && stale));
  if (!problem) return;
  // Most faces have none to be found in their first strokes, so that is no error.
  $("results-error").classList.toggle("bad", !foundNoFace(problem));
  setText($("results-error").firstChild, foundNoFace(problem) ? NO_FACE : problem.message);
  $("results-error").lastChild.hidden = !problem.mayPass;
  if (!stale) return;
  $("empty").hidden = true;
  $("start-over").hidden = false;
  const advice = foundNoFace(problem) ? "No face yet" : "Change the query";
  setText($("results-status"), problem.mayPass ? "Not up to date" : advice);
}

function whyEmpty(searching, filtered) {
  const { collection, noun } = store;
  if (!collection) {
    const command = h("code", {}, "inkseek serve FOLDER");
    return ["No collections yet", "Create one under ", manageLink(), ", or run ", command, "."];
  }
  if (!collection.images && collection.pending) {
    return [`The first ${noun}s are on their way`, "They will appear here as they are indexed."];
  }
  if (!collection.images) return ["This collection is empty", `Add ${noun}s under `, manageLink(), "."];
  if (filtered) return ["Nothing passes these filters", "Loosen a filter, or start over."];
  return searching
    ? ["No matches", "Remove an example, or start over."]
    : [`No ${noun}s to show`, "They may have just been deleted. Add more under ", manageLink(), "."];
}
