// Keeps the grid in step with the query and the collection.
import { toast } from "../dialogs.js";
import { $ } from "../dom.js";
import { baseName } from "../format.js";
import { refresh, store } from "../store.js";
import { Detail } from "./detail.js";
import { browseFeed, searchFeed } from "./feed.js";
import { Grid } from "./grid.js";
import { Labels } from "./labels.js";
import { Query } from "./query.js";
import { showSight } from "./sight.js";
import { showFailure, showIndexing, showSlowness, showStatus } from "./status.js";

const SLOW_MS = 2000;

let query, grid, detail, labels;
let seen = null; // the collection, as it was when the grid was last asked for
let asked = null; // what the latest query was like: {searching, filtered}
let coming = null; // the feed that is on its way to the grid
let outdated = false; // whether the grid shows an earlier query than the latest
let failure = null;

export function setUpSearch() {
  query = new Query(run);
  labels = new Labels((folder) => {
    $("results-title").focus({ preventScroll: true }); // the label is about to go
    query.filterBy("folder", folder);
  });
  grid = new Grid({
    open: (image, index) => detail.open(image, index),
    like: (image) => steer(image, "like"),
    unlike: (image) => asked.searching && steer(image, "unlike"),
    failed: (problem) => {
      failure = problem;
      showFailure(problem, false);
      toast(`No more ${store.noun}s could be loaded. ${problem.message}`);
    },
  });
  detail = new Detail({
    feed: () => grid.feed,
    steer,
    filterByTag: (tag) => query.filterBy("tag", tag),
    closed: (index) => grid.feed && grid.reveal(index),
    edited: renew,
    deleted: (image) => {
      toast(`Deleted ${baseName(image)}.`);
      query.forget(image);
      renew();
      refresh();
    },
  });
  $("start-over").addEventListener("click", () => query.reset());
  $("results-error").lastChild.addEventListener("click", renew);
}

export function showSearch() {
  const now = store.collection ?? {};
  const differs = (...keys) => !seen || keys.some((key) => seen[key] !== now[key]);
  query.adapt();
  $("caution").hidden = !store.takes("eyes");
  showIndexing(grid.feed?.summary.incomplete);
  if (differs("name")) {
    query.forget();
    grid.clear();
    labels.forget();
  }
  if (differs("name", "backbone")) showSight(null, query.source);
  const unsettled = grid.feed?.summary.incomplete || failure?.mayPass;
  if (differs("name", "backbone")) run();
  else if (!coming && !store.problem && (unsettled || differs("images", "pending", "regions"))) renew();
}

function steer(image, sign) {
  $("results-title").focus({ preventScroll: true }); // the picture's card is about to go
  query.steer(image, sign);
}

function run() {
  const { fields, extras, narrowing, filters } = query;
  const name = store.collection?.name;
  const searching = Boolean(name && fields);
  asked = { searching, filtered: (searching ? filters : narrowing).length > 0 };
  outdated = true;
  present(name && (searching ? searchFeed(name, fields, extras) : browseFeed(name, narrowing)), false);
}

/** Fetches the same list again, without moving the user's place in it. */
function renew() {
  if (outdated || !grid.feed) run();
  else present(grid.feed.renewed(), true);
}

async function present(feed, keepPlace) {
  seen = store.collection ?? {};
  if (coming !== grid.feed) coming?.close();
  coming = feed;
  $("results").ariaBusy = "true";
  const slow = setTimeout(() => coming === feed && outdated && asked.searching && showSlowness(), SLOW_MS);
  let problem = null;
  try {
    if (feed) await grid.show(feed, keepPlace);
  } catch (error) {
    problem = error;
  }
  clearTimeout(slow);
  if (coming !== feed) return;
  coming = null;
  failure = problem;
  $("results").ariaBusy = "false";
  if (!problem) {
    outdated = false;
    showStatus(feed, asked);
  }
  showFailure(problem, outdated);
  if (problem && !outdated) return; // what is on show still answers the query
  labels.show(problem ? null : feed);
  showSight(problem ? null : feed?.summary.query, query.source, problem);
}
