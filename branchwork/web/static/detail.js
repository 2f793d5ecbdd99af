// The selected subtask: its goal, result, evidence, changes and activity, under a bar that leads to each.

import { activityView } from "./activity.js";
import { assumptionsView } from "./assumptions.js";
import { confirmSkip, confirmUndo, openRetry } from "./dialogs.js";
import { h } from "./dom.js";
import { editButtons } from "./editor.js";
import { findingsView, milestonesView, pointsView, testedView } from "./evidence.js";
import { diffView, diffstat } from "./files.js";
import { button, count, facts, fault, figures, link, list, pill, shortCommit } from "./parts.js";
import { copyButton, prose } from "./prose.js";
import { ROOT, ended, isWithin, launch, reveal, secondsOf, selected, shown, shownReview, state } from "./store.js";
import { refreshDiff } from "./sync.js";
import { sentence } from "./wording.js";

const IN_THE_BAR = ["findings", "milestones", "assumptions", "notes", "commits", "changes", "activity"];

export function detailView() {
  const task = selected();
  const root = task.id === ROOT;
  const [detail, diff] = [state.detail, state.diff].map((each) => (each?.task === task.id ? each : null));
  const now = state.at === null;
  const parts = partsOf(task, detail, diff).filter((each) => each?.content);
  const backToTree = (event) => event.key === "Escape" && document.getElementById(`task-${task.id}`).focus();
  return h(
    "section.pane.detail",
    { key: task.id, id: "detail", tabindex: -1, "aria-label": "Details", onkeydown: backToTree },
    h(
      "header",
      null,
      h("h2", { dir: "auto" }, !root && h("span.id", null, task.id), root ? "The goal" : task.name),
      !root && pill(task.status),
      now && h("div.actions", null, controls(task)),
    ),
    facts([
      ...(root ? [task.workspace, h("code", null, task.run_id)] : about(task)),
      task.commit && shortCommit(task.commit),
      diff?.files.length > 0 && link(diffstat(diff), () => reveal(task.id, "changes")),
    ]),
    h("div.bar", { role: "group", "aria-label": "Parts" }, parts.filter(({ id }) => IN_THE_BAR.includes(id)).map(jump)),
    now && shownReview() && editButtons(task),
    !answerFirst(task) && goalOf(task),
    fault(detail?.error),
    parts.map(partView),
  );
}

const goalOf = ({ goal }) => h("p.text", { dir: "auto" }, goal);
/** A long goal would push the answer out of sight. */
const answerFirst = ({ id, result }) => id === ROOT && result;
const part = (id, title, content, ...beside) => ({ id, title, content, beside });
const lines = (texts) => list("ul.lines", texts);

function partView({ id, title, content, beside }) {
  const header = h("header.titled", null, h("h3", null, title), ...beside);
  return h("section", { key: id, id: `part-${id}` }, header, content);
}

function jump({ id, title }) {
  const onclick = (event) => {
    event.preventDefault();
    reveal(selected().id, id);
  };
  return h("a", { key: id, href: location.hash, onclick }, title);
}

function controls(task) {
  const onlyReviews = state.live.result.reviewed && !state.live.result.tasks.length;
  const canSkip = task.parent && !task.deleted && !["done", "undone"].includes(task.status) && !shownReview();
  return [
    canSkip && button("Skip", () => confirmSkip(task)),
    ended() && !onlyReviews && button("Retry", () => openRetry(task)),
  ];
}

/** In the order that they are shown. One with no content is left out. */
function partsOf(task, detail, diff) {
  const { result: run, not_examined: leftOut } = shown();
  const [root, now] = [task.id === ROOT, state.at === null];
  const within = (all) => all.filter((each) => isWithin(each.task, task));
  const failure = root ? run.status === "failed" && run.message : task.failure;
  const failed = root || ["failed", "waiting"].includes(task.status);
  const assumed = now && shownReview() ? [] : within(run.assumption_details); // A review's card has them.
  return [
    task.result && result(task),
    part("output", "Latest output", now && coming(task)),
    part("failure", failed ? "Why it failed" : "Earlier failure", failure && h("pre.bad", null, failure)),
    part("unverified", "Why it is unverified", root && run.status === "unverified" && h("p.text", null, run.message)),
    part("warnings", "Warnings", lines(within(run.warning_details).map(({ text }) => sentence(text)))),
    part("findings", "Findings", findingsView(within(run.findings), task)),
    part("not-examined", "Not examined", root && lines(leftOut)),
    part("milestones", root && ended() ? "Proof" : "Milestones", milestonesView(task)),
    part("tested", "What the evaluator tested", testedView(task)),
    part("held-out", "Held-out checks", root && pointsView(task.holdout)),
    root && now && ended() && task.proof.length > 0 && proveAgain(),
    part("lesson", "Reflection", task.lesson && h("p.text.lesson", { dir: "auto" }, task.lesson)),
    part("assumptions", "Assumptions", assumptionsView(assumed)),
    part("notes", "Notes", root && list("ul.notes", run.notes.map(prose))),
    part("commits", "Commits", run.branch && commits(run, task, within)),
    diff && changes(task, diff),
    part("asked", "What was asked", answerFirst(task) && goalOf(task)),
    part("sources", "Sources", root && lines(run.sources)),
    part("notices", "Notices", root && lines(launch()?.notices ?? [])),
    part("usage", "Usage", root && usage(run, task)),
    part("activity", "Activity", detail?.steps.length > 0 && activityView(detail)),
  ];
}

/** Until its milestones hold, a result is only the model's word. */
function result({ id, status, result: text, typed }) {
  const title = id === ROOT ? "Answer" : "Result";
  const doubt = status === "done" ? "" : ["unverified", "undone"].includes(status) ? status : "not confirmed";
  return part(
    "result",
    doubt ? `${title}, ${doubt}` : title,
    h("div.result", { class: doubt && "claimed" }, typed ? h("code.text", null, text) : prose(text)),
    copyButton(text, title.toLowerCase()),
  );
}

function proveAgain() {
  const command = `branchwork verify ${state.run}`;
  return part(
    "again",
    "To run the proof again, with no model",
    h("code", null, command),
    copyButton(command, "command"),
  );
}

function commits({ branch, branch_details: details }, task, within) {
  const toTask = (id) => id !== task.id && link(id === ROOT ? "the goal" : `subtask ${id}`, () => reveal(id));
  const made = within(details.commits).map((each) => facts([shortCommit(each.id), each.subject, toTask(each.task)]));
  const aside = ({ task: id, ref }) => facts(["Work that is not on the branch", h("code", null, ref), toTask(id)]);
  const start =
    task.id === ROOT && facts([h("code", null, branch), ["from ", details.onto, " ", shortCommit(details.base)]]);
  return list("ul.commits", [start, ...made, ...within(details.set_aside).map(aside)].filter(Boolean));
}

function changes(task, diff) {
  const running = state.live.result.status === "running";
  const underWay = state.at === null && running && task.atWork;
  const any = diff.files.length + diff.notes.length > 0;
  const undone = task.undone || shown().result.undone === "wholly";
  return part(
    "changes",
    undone ? "Changes, undone" : "Changes",
    fault(diff.error) || (any ? diffView(diff) : underWay && h("p.hint", null, "None seen yet.")),
    h("span.hint", null, diffstat(diff)),
    underWay && button("Refresh", refreshDiff, { class: "small" }),
    state.at === null && !running && !undone && button("Undo changes", () => confirmUndo(task), { class: "small" }),
  );
}

/** The goal shows every subtask's, so that they are seen with nothing selected. */
function coming({ id }) {
  const texts = Object.entries(launch()?.coming ?? {}).filter(([task]) => id === ROOT || task === id);
  return texts.length > 0 && texts.map(([key, text]) => h("pre.coming", { key, dir: "auto" }, text));
}

function usage(run, goal) {
  const line = (name, used, seconds) => `${name}: ${figures(used, seconds).filter(Boolean).join(" · ")}`;
  const abilities = Object.entries(run.usage_by_ability).map(([name, used]) => line(name.replaceAll("_", " "), used));
  return lines([line("in all", run.usage, secondsOf(goal)), ...abilities]);
}

function about(task) {
  const needs = task.needs && (task.needs.length ? `needs ${task.needs.join(", ")}` : "needs no other subtask");
  const used = task.total_usage.calls || task.seconds ? figures(task.total_usage, secondsOf(task)) : [];
  return [
    task.deleted && "deleted from the plan",
    task.attempts > 0 && count(task.attempts, "attempt"),
    ...used,
    task.ability,
    task.for_each && `for each of ${task.for_each}`,
    needs,
  ];
}
