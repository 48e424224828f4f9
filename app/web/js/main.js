import { setUpDialogs } from "./dialogs.js";
import { $, h, keyedList, setText, showText } from "./dom.js";
import { addIcons } from "./icons.js";
import { setUpManage, showManage } from "./manage/view.js";
import { setUpSearch, showSearch } from "./search/view.js";
import { setUpSession, signInReason } from "./session.js";
import { setUpShortcuts } from "./shortcuts.js";
import { choose, follow, refresh, store, subscribe } from "./store.js";

const showOptions = keyedList(
  $("collection"),
  ({ name }) => name,
  ({ name }) => h("option", { value: name }, name),
);

function currentView() {
  if (!store.session) return null;
  if (!store.canSearch) return "signin";
  if (location.hash === "#manage") return store.isAdmin ? "manage" : "signin";
  return location.hash === "#link-used" && !store.session.role ? "signin" : "search";
}

function render() {
  const view = currentView();
  for (const name of ["signin", "search", "manage"]) $(`${name}-view`).hidden = name !== view;
  for (const link of document.querySelectorAll("nav a[href^='#']")) {
    link.ariaCurrent = link.hash === `#${view}` ? "page" : null;
  }
  showText($("offline"), store.problem && `${store.problem.message} The page keeps trying.`);
  $("sign-out").hidden = !store.session?.role;
  $("collection").hidden = view !== "search" || !store.collection;
  showOptions(store.collections);
  if (store.collection && $("collection").value !== store.collection.name) {
    $("collection").value = store.collection.name;
  }
  for (const word of document.querySelectorAll("[data-noun]")) setText(word, store.noun);
  if (view !== "search") $("detail").close();
  if (view !== "search" || !store.holdsAudio) $("recording-player").pause();
  if (view === "signin") setText($("signin-reason"), signInReason());
  if (view === "search") showSearch();
  if (view === "manage") showManage();
}

addIcons();
setUpDialogs();
setUpShortcuts();
setUpSession();
setUpSearch();
setUpManage();
$("collection").addEventListener("change", ({ target }) => choose(target.value));
window.addEventListener("hashchange", () => {
  render();
  window.scrollTo(0, 0);
  refresh();
});
subscribe(render);
follow();
