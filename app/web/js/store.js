// What the server last said about the session, the collections and their jobs.
import { api } from "./api.js";

const BUSY_MS = 1000;
const IDLE_MS = 8000;

const listeners = [];
let timer;
let latest = 0;

export const store = {
  session: null,
  collections: [],
  backbones: [],
  jobs: [],
  problem: null,
  chosen: new URLSearchParams(location.search).get("collection") ?? "default",

  get isAdmin() {
    return this.session?.role === "admin";
  },
  get canSearch() {
    return mayRead(this.session);
  },
  get collection() {
    return this.collections.find(({ name }) => name === this.chosen) ?? this.collections[0];
  },
  get backbone() {
    return this.backbones.find(({ name }) => name === this.collection?.backbone);
  },
  get holdsAudio() {
    return this.backbone?.media === "audio";
  },
  /** What one of the collection's files is called. */
  get noun() {
    return this.holdsAudio ? "recording" : "picture";
  },
  /** Whether the backbone can be asked with this, such as "text" or "eyes". */
  takes(kind) {
    return Boolean(this.backbone?.queries.includes(kind));
  },
};

export const isActive = (job) => job.state === "queued" || job.state === "running";

export function subscribe(listener) {
  listeners.push(listener);
}

export function choose(name) {
  store.chosen = name;
  const address = new URL(location);
  address.search = name === "default" ? "" : new URLSearchParams({ collection: name });
  history.replaceState(null, "", address);
  publish();
}

export async function refresh() {
  const turn = ++latest;
  clearTimeout(timer);
  const news = await read().catch((problem) => ({ problem }));
  if (turn !== latest) return;
  Object.assign(store, news);
  const busy = store.problem || store.jobs.some(isActive) || store.collection?.pending;
  timer = setTimeout(refreshIfSeen, busy ? BUSY_MS : IDLE_MS);
  publish();
}

export function follow() {
  document.addEventListener("visibilitychange", refreshIfSeen);
  window.addEventListener("signedout", () => store.problem || refresh());
  refresh();
}

async function read() {
  const session = await api("/session");
  const readable = mayRead(session);
  const [collections, backbones, jobs] = await Promise.all([
    readable ? api("/collections") : [],
    readable ? api("/backbones") : [],
    session.role === "admin" ? readJobs() : [],
  ]);
  return { session, collections, backbones, jobs, problem: null };
}

/** A long job may be older than all the recent ones, so the active ones are asked for apart. */
async function readJobs() {
  const lists = await Promise.all([api("/admin/jobs?active=true"), api("/admin/jobs")]);
  return [...new Map(lists.flat().map((job) => [job.id, job])).values()];
}

function mayRead(session) {
  return Boolean(session?.role || session?.public);
}

function refreshIfSeen() {
  if (!document.hidden) refresh();
}

function publish() {
  for (const listener of listeners) listener();
}
