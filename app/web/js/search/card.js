// One picture in the grid.
import { local } from "../api.js";
import { h, setText, svg } from "../dom.js";
import { baseName, withPage } from "../format.js";
import { icon } from "../icons.js";

export const cardKey = (image) => `${image.id} ${image.hash} ${image.name}`;

export function mount(address, alt = "") {
  const image = h("img", { src: local(address), alt, draggable: false });
  image.addEventListener("error", () => image.parentElement?.classList.add("broken"));
  return h("span", { className: "mount" }, image);
}

/** Marks the matched region. The view box is fitted to the mount just as the picture is. */
export function markMatch(mounted, { region, verified, width, height }) {
  for (const mark of mounted.querySelectorAll(".region, .badge")) mark.remove();
  if (region) {
    const [x, y, right, bottom] = region;
    const box = svg("rect", { x, y, width: right - x, height: bottom - y });
    const label = { role: "img", "aria-label": "Matched region" };
    mounted.append(svg("svg", { class: "region", viewBox: `0 0 ${width} ${height}`, ...label }, box));
  }
  if (verified) mounted.append(h("span", { className: "badge" }, "fragment found"));
}

export function createCard(image) {
  const name = withPage(image.name, image);
  const caption = h(
    "span",
    { className: "caption" },
    h("span", { className: "name" }, baseName(image)),
    image.page && h("span", { className: "page" }, `p. ${image.page}`),
    h("span", { className: "score" }),
  );
  const steer = (sign, label, symbol) => {
    const properties = { className: sign, "data-action": sign, "aria-label": `${label}: ${name}` };
    return h("button", { ...properties, title: label }, icon(symbol));
  };
  return h(
    "li",
    { className: "card" },
    h("button", { className: "open", "data-action": "open", title: name }, mount(image.thumbnail_url), caption),
    h("div", { className: "steer" }, steer("like", "More like this", "plus"), steer("unlike", "Less like this", "minus")),
  );
}

export function updateCard(card, image) {
  setText(card.querySelector(".score"), image.score?.toFixed(2) ?? "");
  markMatch(card.querySelector(".mount"), image);
}

/** A picture goes on loading when it leaves the document, and a search would queue behind it. */
export function dropCard(card) {
  card.querySelector("img")?.removeAttribute("src");
}

export function createPlaceholder() {
  return h("li", { className: "card waiting", "aria-hidden": "true" }, h("span", { className: "mount" }));
}
