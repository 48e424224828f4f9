// Shows a feed. Only the rows near the window exist; padding stands in for the rest.
import { $, arrange } from "../dom.js";
import { isTyping } from "../shortcuts.js";
import { cardKey, createCard, createPlaceholder, dropCard, updateCard } from "./card.js";

const SPARE_ROWS = 2;
const LOOK_AHEAD = 8; // rows that are fetched before they are reached
const PATIENCE_MS = 250; // for thumbnails, before cards are shown without them

export class Grid {
  #list = $("grid");
  #cards = new Map();
  #shown = new WeakMap(); // what each card shows: {image, index}
  #columns = 1;
  #pitch = 1; // px from one row to the next
  #width = 0;
  #frame = 0;
  #broken = false;
  #handlers;

  feed = null;

  /** `handlers` has `open`, `like` and `unlike`, which take an image and its index, and `failed`. */
  constructor(handlers) {
    this.#handlers = handlers;
    for (const type of ["scroll", "resize"]) window.addEventListener(type, () => this.#schedule());
    new ResizeObserver(() => this.#schedule()).observe(this.#list);
    this.#list.addEventListener("click", ({ target }) => {
      this.#act(target.closest("[data-action]")?.dataset.action, target);
    });
    this.#list.addEventListener("keydown", (event) => this.#press(event));
    document.addEventListener("keydown", (event) => {
      const plain = !(isTyping(event) || event.ctrlKey || event.metaKey || event.altKey);
      if (event.key === "g" && plain && this.#list.offsetParent) this.focus(this.#range(0)[0]);
    });
  }

  /** Keeps the old pictures up until the new ones can be painted. Gives up if `feed` is closed. */
  async show(feed, keepPlace) {
    const [first, last] = keepPlace ? this.#range(SPARE_ROWS) : [0, this.#range(0, 0)[1]];
    await feed.load(first, keepPlace ? last : 0);
    if (feed.isClosed) return;
    const fresh = new Map();
    for (let index = first; index <= last; index++) {
      const image = feed.at(index);
      if (image && !this.#cards.has(cardKey(image))) fresh.set(cardKey(image), createCard(image));
    }
    await Promise.race([
      Promise.allSettled([...fresh.values()].map((card) => card.querySelector("img").decode())),
      new Promise((resolve) => setTimeout(resolve, PATIENCE_MS)),
    ]);
    if (feed.isClosed) return;
    this.feed?.close();
    this.feed = feed;
    this.#broken = false;
    this.#cards = new Map([...this.#cards, ...fresh]);
    const masthead = document.querySelector(".masthead").offsetHeight;
    if (!keepPlace && $("results").getBoundingClientRect().top < masthead) window.scrollTo(0, 0);
    // The spare rows wait, so that their thumbnails do not compete with this frame.
    this.#render(keepPlace ? SPARE_ROWS : 0);
    requestAnimationFrame(() => setTimeout(() => this.#schedule()));
  }

  clear() {
    this.feed?.close();
    this.feed = null;
    this.#cards.forEach(dropCard);
    this.#cards.clear();
    this.#list.replaceChildren();
    this.#list.style.height = this.#list.style.paddingTop = "";
  }

  focus(index) {
    const card = [...this.#cards.values()].find((each) => this.#shown.get(each)?.index === index);
    card?.querySelector(".open").focus();
  }

  /** Scrolls to a picture that may be far from the window, and focuses it. */
  reveal(index) {
    const [first, last] = this.#range(0);
    if (index < first || index > last) {
      const row = Math.floor(index / this.#columns);
      window.scrollBy(0, this.#list.getBoundingClientRect().top + row * this.#pitch - innerHeight / 3);
    }
    this.#render();
    this.focus(index);
  }

  #schedule() {
    this.#frame ||= requestAnimationFrame(() => {
      this.#frame = 0;
      this.#render();
    });
  }

  /** The style sheet decides the columns. */
  #measure() {
    const { width } = this.#list.getBoundingClientRect();
    if (!width || width === this.#width) return;
    const style = getComputedStyle(this.#list);
    const tracks = style.gridTemplateColumns.split(" ");
    const height = Math.ceil(parseFloat(tracks[0]) + parseFloat(style.getPropertyValue("--caption")));
    this.#width = width;
    this.#columns = tracks.length;
    this.#pitch = height + parseFloat(style.rowGap);
    this.#list.style.gridAutoRows = `${height}px`;
  }

  /** The first and last index in the window, with `spare` rows on either side. */
  #range(spare, scrolled = scrollY) {
    this.#measure();
    const top = scrolled - (this.#list.getBoundingClientRect().top + scrollY);
    const firstRow = Math.max(Math.floor(top / this.#pitch) - spare, 0);
    const endRow = Math.max(Math.ceil((top + innerHeight) / this.#pitch) + spare, 1);
    return [firstRow * this.#columns, endRow * this.#columns - 1];
  }

  #render(spare = SPARE_ROWS) {
    const { feed } = this;
    if (!feed || !this.#list.offsetParent) return;
    const [first, last] = this.#range(spare);
    const cards = new Map();
    for (let index = first; index <= Math.min(last, feed.length - 1); index++) {
      const image = feed.at(index);
      // Pages fetched on either side of a change may overlap.
      const key = image && !cards.has(cardKey(image)) ? cardKey(image) : index;
      const card = this.#cards.get(key) ?? (key === index ? createPlaceholder() : createCard(image));
      if (key !== index) this.#fill(card, image, index);
      cards.set(key, card);
    }
    for (const [key, card] of this.#cards) if (!cards.has(key)) dropCard(card);
    this.#cards = cards;
    const height = Math.ceil(feed.length / this.#columns) * this.#pitch;
    this.#list.style.height = `${height}px`;
    this.#list.style.paddingTop = `${Math.min((first / this.#columns) * this.#pitch, height)}px`;
    arrange(this.#list, [...cards.values()]);
    if (spare) this.#fetchAround();
  }

  #fill(card, image, index) {
    if (this.#shown.get(card)?.image !== image) updateCard(card, image);
    this.#shown.set(card, { image, index });
  }

  async #fetchAround() {
    const { feed } = this;
    // A further page of matches costs a search, so none is made until the user scrolls.
    const range = this.#range(scrollY ? LOOK_AHEAD : 0);
    if (this.#broken) return;
    feed.keepOnly(...range);
    try {
      if (await feed.load(...range)) this.#schedule();
    } catch (problem) {
      if (feed.isClosed) return;
      this.#broken = true;
      this.#handlers.failed(problem);
    }
  }

  #act(action, target) {
    const shown = this.#shown.get(target.closest(".card"));
    if (action && shown) this.#handlers[action](shown.image, shown.index);
  }

  #press(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const steps = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -this.#columns, ArrowDown: this.#columns };
    const shown = this.#shown.get(event.target.closest(".card"));
    this.#act({ "+": "like", "=": "like", "-": "unlike" }[event.key], event.target);
    if (!shown || !steps[event.key]) return;
    event.preventDefault();
    const index = shown.index + steps[event.key];
    if (index >= 0) this.reveal(Math.min(index, this.feed.length - 1));
  }
}
