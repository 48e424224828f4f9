// A control names its own keys in `data-key`, and they work whenever it can be seen.

/** Whether the focused control has its own use for keys. */
export const isTyping = ({ target }) =>
  target.matches?.("audio, select, input:not([type=radio], [type=checkbox])");

export function setUpShortcuts() {
  document.addEventListener("keydown", (event) => {
    if (isTyping(event) || event.altKey || event.defaultPrevented || !event.key) return;
    const modifier = event.ctrlKey || event.metaKey ? `mod+${event.shiftKey ? "shift+" : ""}` : "";
    const key = modifier + event.key.toLowerCase();
    const scope = [...document.querySelectorAll("dialog[open]")].at(-1) ?? document;
    const control = [...scope.querySelectorAll("[data-key]")].find(
      (each) => each.dataset.key.split(" ").includes(key) && each.offsetParent,
    );
    if (!control) return;
    event.preventDefault();
    if (control.type === "search") control.focus();
    else control.click();
  });
}
