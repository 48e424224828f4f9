export const $ = (id) => document.getElementById(id);

/** Strings become text nodes, so no data is ever parsed as markup. */
export function h(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(properties)) {
    if (name.includes("-")) element.setAttribute(name, value);
    else element[name] = value;
  }
  element.append(...children.filter(Boolean));
  return element;
}

export function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

/** Writing the same text again would make a screen reader repeat it, and drop a selection. */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

export function showText(element, text) {
  element.hidden = !text;
  setText(element, text || "");
}

/** Like replaceChildren, but a child that stays is not detached, so it keeps the focus. */
export function arrange(parent, children) {
  const kept = new Set(children);
  for (const child of [...parent.children]) if (!kept.has(child)) child.remove();
  children.forEach((child, index) => {
    if (parent.children[index] !== child) parent.insertBefore(child, parent.children[index] ?? null);
  });
}

/** Returns a function that shows a list of items, reusing the element of each key it has seen. */
export function keyedList(parent, keyOf, create, update) {
  let elements = new Map();
  return (items) => {
    const next = new Map();
    for (const item of items) {
      const element = elements.get(keyOf(item)) ?? create(item);
      update?.(element, item);
      next.set(keyOf(item), element);
    }
    elements = next;
    arrange(parent, [...next.values()]);
  };
}

export const checkedValue = (group) => group.querySelector(":checked").value;

/** Runs `action` once per submission, and shows its failure in the form's own error line. */
export function onSubmit(form, action, error = form.querySelector(".error")) {
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (form.getAttribute("aria-busy") === "true") return;
    form.setAttribute("aria-busy", "true");
    error.textContent = "";
    try {
      await action(form.elements);
    } catch (problem) {
      error.textContent = problem.message;
    } finally {
      form.removeAttribute("aria-busy");
    }
  });
}

export function onPick(button, input, take) {
  button.addEventListener("click", () => input.click());
  input.addEventListener("change", () => {
    const files = [...input.files];
    input.value = ""; // so that the same file can be picked again
    if (files.length) take(files);
  });
}

/** While `view` is shown, files may be dropped anywhere in the window. */
export function onDrop(view, take) {
  const hover = (event) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault(); // or the browser would leave the page to show the file
    const open = !view.hidden && !document.querySelector("dialog[open]");
    view.classList.toggle("dropping", open && event.type === "dragover");
    if (open && event.type === "drop") take(event.dataTransfer);
  };
  for (const type of ["dragover", "dragleave", "drop"]) window.addEventListener(type, hover);
}
