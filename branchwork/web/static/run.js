// One run: its heading and controls, what needs attention, the two panes, and the history.

import { download } from "./api.js";
import { banners } from "./banners.js";
import { detailView } from "./detail.js";
import { confirmCancel, openFeedback, openResume } from "./dialogs.js";
import { h } from "./dom.js";
import { glanceView, summaryView } from "./glance.js";
import { historyView } from "./history.js";
import { button, clock, icon } from "./parts.js";
import { questionViews } from "./questions.js";
import { followUp, isInForm } from "./start.js";
import { act, ended, fail, launch, launchError, runPath, set, shown, state } from "./store.js";
import { treeView } from "./tree.js";

export function runView() {
  if (!state.live) return beforeFirstEvent();
  return h(
    "div.run",
    { key: state.run, class: (state.at !== null || state.live.result.status !== "running") && "still" },
    heading(),
    h("div.attention", { "aria-live": "polite" }, banners(), state.at === null ? questionViews() : []),
    glanceView(),
    h("div.panes", null, treeView(), detailView()),
    historyView(),
  );
}

function beforeFirstEvent() {
  const { goal, error, notices = [], phase } = launch() ?? {};
  const failure = launchError() || state.problem;
  const title = error
    ? "The run could not start"
    : failure
      ? "This run cannot be shown"
      : goal
        ? "Starting…"
        : "Loading…";
  return h(
    "div.sheet",
    { key: "waiting" },
    h("h1", { tabindex: -1 }, icon(failure ? "failed" : "starting"), title),
    goal && h("p.text", null, goal),
    failure && h("p.banner.bad", { role: "alert" }, failure),
    h(
      "div.notices",
      { role: "status" },
      notices.map((text) => h("p.hint", null, text)),
    ),
    h(
      "div.actions",
      null,
      failure && isInForm(state.run) && h("a.button", { href: "#/new" }, "Back to the form"),
      phase === "starting" && button("Cancel", () => act("cancel")),
    ),
  );
}

function heading() {
  return h(
    "header.heading",
    null,
    h("h1", { dir: "auto" }, shown().result.goal.slice(0, 400)),
    h("div.actions", null, ...controls(), state.at === null && button("Export report", exportReport)),
    summaryView(),
  );
}

const exportReport = () => download(runPath("/report"), {}, `branchwork-${state.run}.html`).catch(fail);

function controls() {
  if (state.at !== null) return [h("strong.then", null, `As it was at ${clock(shown().events.at(-1).time)}`)];
  const { status, branch_details: branch } = state.live.result;
  const workspace = branch?.checkout ?? state.live.result.workspace;
  if (ended()) return [workspace === state.overview.workspace && button("Follow up", followUp, { class: "primary" })];
  const spent = state.live.paused_for === "budget"; // Its banner has the way on.
  const asks = state.live.paused_for === "person" && state.live.result.questions.length > 0; // So has its card.
  if (launch()?.phase === "starting") return [button("Stop resuming", () => act("cancel"))];
  const pause = async () => (await act("pause")) && set({ pausing: true });
  return [
    status === "running"
      ? button(state.pausing ? "Pausing…" : "Pause", pause)
      : button("Resume", spent ? openResume : () => act("resume"), { class: !spent && !asks && "primary" }),
    status === "paused" && !spent && !asks && button("Raise budgets", openResume),
    button("Give feedback", openFeedback),
    button("Cancel run", confirmCancel),
  ];
}
