// A long list that the server gives a page at a time. Only the pages near the view are kept;
// of the others there is just the cursor that fetches them again.
import { api, collectionPath } from "../api.js";

const SEARCH_PAGE = 48;
const BROWSE_PAGE = 200;
const SPARE_PAGES = 2; // on either side of the view

/** `extras` ask for what concerns the whole query, so only the first page is sent them. */
export function searchFeed(collection, fields, extras) {
  return new Feed(SEARCH_PAGE, async (offset, signal) => {
    const form = new FormData();
    const paging = Object.entries({ collection, offset, k: SEARCH_PAGE });
    for (const [name, value] of [...fields, ...paging, ...(offset ? [] : extras)]) form.append(name, value);
    const { matches, next_offset, labels, query, ...summary } = await api("/search", { method: "POST", form, signal });
    return { items: matches, next: next_offset, summary: offset ? summary : { ...summary, labels, query } };
  });
}

export function browseFeed(collection, narrowing) {
  return new Feed(BROWSE_PAGE, async (after, signal) => {
    const query = [...narrowing, ["after", after], ["limit", BROWSE_PAGE]];
    const { images, next, total } = await api(`${collectionPath(collection)}/images`, { query, signal });
    return { items: images, next, summary: { total } };
  });
}

class Feed {
  #size;
  #fetch;
  #cursors = [0];
  #pages = new Map();
  #loading = new Map();
  #closing = new AbortController();

  /** How many items have been reached so far. */
  length = 0;
  summary = {};

  constructor(size, fetch) {
    this.#size = size;
    this.#fetch = fetch;
  }

  get hasMore() {
    return this.#cursors.length > Math.max(Math.ceil(this.length / this.#size), 1);
  }

  get isClosed() {
    return this.#closing.signal.aborted;
  }

  at(index) {
    return this.#pages.get(this.#pageOf(index))?.[index % this.#size];
  }

  /** Fetches what is lacking of the items from `first` to `last`, and says whether anything was. */
  async load(first, last) {
    let fetched = false;
    const end = this.#pageOf(last);
    for (let page = this.#pageOf(first); page <= end && page < this.#cursors.length; page++) {
      if (this.#pages.has(page)) continue;
      if (!this.#loading.has(page)) {
        this.#loading.set(page, this.#loadPage(page).finally(() => this.#loading.delete(page)));
      }
      await this.#loading.get(page);
      fetched = true;
    }
    return fetched;
  }

  keepOnly(first, last) {
    const [low, high] = [this.#pageOf(first) - SPARE_PAGES, this.#pageOf(last) + SPARE_PAGES];
    for (const page of this.#pages.keys()) if (page < low || page > high) this.#pages.delete(page);
  }

  /** The same list to the same depth, with every page to be fetched anew. */
  renewed() {
    const feed = new Feed(this.#size, this.#fetch);
    feed.#cursors = [...this.#cursors];
    feed.length = this.length;
    feed.summary = this.summary;
    return feed;
  }

  close() {
    this.#closing.abort();
  }

  #pageOf(index) {
    return Math.floor(index / this.#size);
  }

  async #loadPage(page) {
    const { items, next, summary } = await this.#fetch(this.#cursors[page], this.#closing.signal);
    if (page >= this.#cursors.length) return; // the list has ended sooner meanwhile
    this.#pages.set(page, items);
    this.summary = { ...this.summary, ...summary };
    const end = page * this.#size + items.length;
    if (next === null) this.#cursors.length = page + 1;
    else this.#cursors[page + 1] = next;
    this.length = next === null ? end : Math.max(this.length, end);
  }
}
