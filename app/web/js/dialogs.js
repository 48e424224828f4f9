import { $ } from "./dom.js";

let toastTimer;

export function toast(message) {
  $("toast").textContent = message;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => $("toast").replaceChildren(), 6000);
}

export function confirmed(title, text, verb = "Delete") {
  const dialog = $("confirm");
  $("confirm-title").textContent = title;
  $("confirm-text").textContent = text;
  $("confirm-yes").textContent = verb;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true });
  });
}

export function setUpDialogs() {
  for (const button of document.querySelectorAll("[data-close]")) {
    button.addEventListener("click", () => button.closest("dialog").close());
  }
  // The detail view's content fills it, so only its backdrop is the dialog itself.
  $("detail").addEventListener("pointerdown", ({ target }) => {
    if (target === $("detail")) target.close();
  });
  $("show-keys").addEventListener("click", () => $("keys").showModal());
}
