// The page's entry: draw the state, and draw it again when it changes.

import { adoptToken } from "./api.js";
import { dialogView } from "./dialogs.js";
import { h, patch } from "./dom.js";
import { settleEditor } from "./editor.js";
import { runView } from "./run.js";
import { sidebarView } from "./sidebar.js";
import { startView } from "./start.js";
import { onChange, selected, set, state, storeDrafts } from "./store.js";
import { connect, loadMissing, openAddress } from "./sync.js";
import { scrollTree } from "./tree.js";

const app = document.getElementById("app");
let due = false;
let alerts = new Set();
let lastPressed = null;

function draw() {
  due = false;
  settleEditor();
  const focused = document.activeElement;
  patch(app, [
    h("button.skip", { onclick: () => landing()?.focus() }, "Skip to the content"),
    sidebarView(),
    h(
      "main",
      null,
      state.connection && h("p.connection", { role: "alert" }, state.connection),
      state.overview && (state.run ? runView() : startView()),
    ),
    dialogView(),
  ]);
  const dialog = app.querySelector("dialog");
  if (state.dialog && !dialog.open) dialog.showModal();
  if (!state.dialog && dialog.open) dialog.close();
  keepFocus(focused);
  showNewAlert();
  scrollTree();
  showTarget();
  document.title = title();
  loadMissing();
}

/** Focus stays where it was. If that place is gone, it goes somewhere useful rather than to the top of the page. */
function keepFocus(focused) {
  if (focused === document.body || document.activeElement !== document.body) return;
  const place = focused.isConnected ? focused : (app.querySelector("dialog[open] :is(input, button)") ?? landing());
  place?.focus({ preventScroll: true });
}

/** On a phone, the button that was pressed can be a long way from the error. */
function showNewAlert() {
  const all = [...app.querySelectorAll('[role="alert"]')];
  all.find((each) => !alerts.has(each.textContent))?.scrollIntoView({ block: "nearest" });
  alerts = new Set(all.map((each) => each.textContent));
}

function showTarget() {
  const target = state.target && app.querySelector(state.target);
  target?.scrollIntoView({ block: "start" });
  // The changes and the activity come a moment after the rest, and until then what is below them can move.
  if (!target || [state.detail, state.diff].every((each) => each?.task === selected().id)) state.target = null;
}

function landing() {
  return app.querySelector('[role="treeitem"][tabindex="0"], #goal') ?? app.querySelector("main h1");
}

function title() {
  const result = state.live?.result;
  if (!result) return "Branchwork";
  return `${result.questions.length ? "Needs you" : state.live.overview.status} · ${result.goal.slice(0, 60)} · Branchwork`;
}

/** The first click can close a dialog or a question. The second must not press what has taken its place. */
function dropStrayClick(event) {
  const pressed = event.target.closest("button");
  if (event.detail < 2) lastPressed = pressed;
  else if (pressed && pressed !== lastPressed) {
    event.preventDefault();
    event.stopPropagation();
  }
}

onChange(() => {
  if (!due) queueMicrotask(draw);
  due = true;
});
setInterval(() => state.live?.quiet_seconds != null && set(), 1000);
adoptToken();
addEventListener("click", dropStrayClick, { capture: true });
addEventListener("pagehide", storeDrafts);
addEventListener("hashchange", openAddress);
document.addEventListener("visibilitychange", storeDrafts); // A phone may drop a hidden tab without a word.
document.addEventListener("visibilitychange", connect);
openAddress();
