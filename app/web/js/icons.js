import { svg } from "./dom.js";

const PATHS = {
  bin: "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13M10 11v5M14 11v5",
  close: "M6 6l12 12M18 6 6 18",
  copy: "M9 9h11v11H9zM5 15H4V4h11v1",
  download: "M12 4v11M7 11l5 5 5-5M5 20h14",
  eraser: "M9 20l-5.5-5.5L14 4l7 7-9 9zM8.5 9.5l7 7M12 20h8",
  face: "M12 3c-4 0-6.5 3-6.5 7.5S8 21 12 21s6.5-6 6.5-10.5S16 3 12 3M8.5 11h1.5M14 11h1.5M10.5 16.5h3",
  filters: "M4 7h16M7 12h10M10 17h4",
  folder: "M3 6h6l2 2.5h10V19H3z",
  keyboard: "M3 6h18v12H3zM7 10h.1M10.3 10h.1M13.6 10h.1M17 10h.1M8 14.5h8",
  leave: "M10 4H5v16h5M10 12h10M16 8l4 4-4 4",
  left: "M14.5 6l-6 6 6 6",
  minus: "M5 12h14",
  pen: "M4 20l1-5L16 4l4 4L9 19zM13.5 6.5l4 4",
  picture: "M3 5h18v14H3zM3 16l5-5 5 5 3-3 5 5M15 9a1 1 0 1 0 2 0 1 1 0 1 0-2 0",
  plus: "M12 5v14M5 12h14",
  redo: "M15 5l5 5-5 5M20 10H9a5 5 0 0 0 0 10h3",
  right: "M9.5 6l6 6-6 6",
  search: "M4 10.5a6.5 6.5 0 1 0 13 0 6.5 6.5 0 1 0-13 0M15.5 15.5 20 20",
  sound: "M3 11v2M6 8v8M9 4v16M12 9v6M15 6v12M18 9v6M21 11v2",
  squiggle: "M1 17c4 1 10-5 9-9-1-3-5-1-4 4s6 7 9 2c2-3 1-5-.5-4.5S13 17 17 17c2.5 0 4.5-2 6-4",
  undo: "M9 5l-5 5 5 5M4 10h11a5 5 0 0 1 0 10h-3",
  upload: "M12 16V4M7 9l5-5 5 5M4 15v5h16v-5",
};

export function icon(name) {
  const attributes = { class: "icon", viewBox: "0 0 24 24", "aria-hidden": "true" };
  return svg("svg", attributes, svg("path", { d: PATHS[name] }));
}

export function addIcons() {
  for (const element of document.querySelectorAll("[data-icon]")) {
    element.prepend(icon(element.dataset.icon));
  }
}
