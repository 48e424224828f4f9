import { api } from "./api.js";
import { toast } from "./dialogs.js";
import { $, onSubmit } from "./dom.js";
import { refresh, store } from "./store.js";

export function signInReason() {
  if (location.hash === "#link-used") {
    return "That link has been used already, or is from an earlier start. Paste a token instead.";
  }
  if (!store.canSearch) return "These pictures are private. Paste a token to search them.";
  return store.session.role
    ? "The read token only searches. Paste the admin token to manage collections."
    : "Paste the admin token to manage collections.";
}

export function setUpSession() {
  onSubmit($("signin-form"), async ({ token }) => {
    await api("/session", { method: "POST", json: { token: token.value } });
    token.form.reset();
    await refresh();
  });
  $("sign-out").addEventListener("click", async () => {
    try {
      await api("/session", { method: "DELETE" });
      location.replace(location.pathname + location.search); // leaves nothing private in the page
    } catch (problem) {
      toast(problem.message);
    }
  });
}
