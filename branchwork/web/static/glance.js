// The first screen: how the run stands, what failed, what is at work and what weakens the result. The server works it
// out, and each line here leads to its place.

import { h } from "./dom.js";
import { button, count, facts, figures, icon, link, number, pill, shortId } from "./parts.js";
import { ROOT, reveal, secondsOf, set, shown, shownReview, state, tasksOf } from "./store.js";
import { sentence } from "./wording.js";

const MOST_LINES = 5;
const MOST_SKIPPED = 4;
const STATES = { failed: "failed", skipped: "skipped", begun: "begun", to_do: "to do", dropped: "dropped" };
const OUTCOMES = ["checked", "judged", "unproven", "stale", "failed", "open"];
// The part of a subtask's details that an entry of each kind leads to.
const PARTS = {
  assumptions: "assumptions",
  check: "milestones",
  concerns: "findings",
  finding: "findings",
  not_examined: "not-examined",
  run: "failure",
  undone: "changes",
  unverified: "unverified",
  warning: "warnings",
};

const toned = (tone, ...words) => h("span.toned", { class: tone }, ...words);
const show = (target) => () => set({ target });

/** In a review, its card has the assumptions. An undo has its own banner. */
function caveats() {
  const elsewhere = ["undone", state.at === null && shownReview() && "assumptions"];
  return shown().overview.weakened.filter(({ kind }) => !elsewhere.includes(kind));
}

export function summaryView() {
  const view = shown();
  const { result, overview } = view;
  const [asked, doubts] = [result.questions.length, caveats().length];
  const waiting = result.status === "running" && asked > 0;
  const [, tokens, cost, time] = figures(result.usage, secondsOf(tasksOf(view).get(ROOT)));
  return h(
    "div.summary",
    null,
    h("span", { role: "status" }, pill(waiting ? "waiting" : overview.status)),
    asked > 0 &&
      !waiting &&
      link(toned("warn", icon("waiting"), `${count(asked, "question")} for you`), show(".question")),
    doubts > 0 && link(toned("warn", icon("caution"), count(doubts, "caveat")), show(".glance .warn")),
    progressView(overview.progress, result.task_list),
    facts([
      milestonesView(overview.milestones),
      findingsView(overview.findings),
      link(`${cost || tokens}, ${time}`, () => reveal(ROOT, "usage")),
      result.branch && link(["on the branch ", h("code", null, result.branch)], () => reveal(ROOT, "commits")),
      result.reviewed && `a review since ${result.reviewed.slice(0, 12)}`,
      view.follows && h("a", { href: `#/runs/${view.follows}` }, `follows ${shortId(view.follows)}`),
    ]),
  );
}

function progressView(progress, list) {
  const { total, done } = progress;
  const others = Object.keys(STATES).filter((name) => progress[name]);
  const whole = list ? `${count(total, "item")} of ${list.file}` : number(total);
  const rest = others.map((name) => {
    const words = `${number(progress[name])} ${STATES[name]}`;
    const isListed = ["failed", "skipped"].includes(name);
    return isListed ? link(toned(name === "failed" && "bad", words), show(".glance .bad")) : words;
  });
  return total > 0 && h("div.progress", null, facts([`${number(done)} of ${whole} done`, ...rest]));
}

/** Each count leads to the first subtask that has such a milestone. */
function milestonesView(counts) {
  const toFirst = (outcome) => () => {
    const has = ({ deleted, milestones }) => !deleted && milestones.some((each) => each.outcome === outcome);
    reveal([...tasksOf(shown()).values()].find(has).id, "milestones");
  };
  const links = OUTCOMES.filter((outcome) => counts[outcome]).map((outcome) =>
    link([icon(outcome), `${number(counts[outcome])} ${outcome}`], toFirst(outcome)),
  );
  return h("span.tally", null, "Milestones:", links);
}

function findingsView({ open = 0, fixed = 0 }) {
  const words = [open && `${count(open, "finding")} open`, fixed && `${count(fixed, "finding")} fixed`].filter(Boolean);
  return words.length > 0 && link(words.join(", "), () => reveal(ROOT, "findings"));
}

export function glanceView() {
  const { failed, skipped, at_work: working } = shown().overview;
  return h(
    "div.glance",
    null,
    group("Failed", "bad", "failed", failed, skippedView(skipped)),
    group("Caveats", "warn", "caution", caveats()),
    atWork(working),
  );
}

/** It keeps its place between two steps, so that the tree below does not jump. */
function atWork(entries) {
  if (shown().result.status !== "running" || (shown().result.questions.length && !entries.length)) return null;
  if (state.at === null && shownReview()) return null;
  const why = state.at === null && state.live.waiting;
  return h(
    "section.working",
    { "aria-label": "At work" },
    h("p", null, icon("doing"), h("strong", null, "At work"), entries.map(entryLink)),
    why && h("p.hint", { role: "status" }, sentence(why)),
  );
}

function group(title, tone, shape, entries, last) {
  const lines = state.expanded.has(title) || entries.length <= MOST_LINES ? entries : entries.slice(0, MOST_LINES - 1);
  const left = entries.length - lines.length;
  const more = () => set({ expanded: state.expanded.add(title) });
  return (
    (entries.length > 0 || last) &&
    h(
      "section",
      { class: tone, "aria-label": title },
      h("h2", null, icon(shape), title),
      h("ul", null, ...lines.map((entry) => h("li", null, entryLink(entry)))),
      left > 0 && link(`and ${number(left)} more`, more),
      last,
    )
  );
}

function entryLink({ kind, title, detail, task }) {
  const words = [h(detail ? "strong" : "span", null, sentence(title)), detail && ` ${detail}`];
  const props = { class: "entry", dir: "auto", title: `${title} ${detail}`.trim() };
  return button(words, () => reveal(task, PARTS[kind]), props);
}

function skippedView(entries) {
  const each = ({ task, title }) => link(title, () => reveal(task));
  const more = entries.length > MOST_SKIPPED && `and ${number(entries.length - MOST_SKIPPED)} more`;
  return entries.length > 0 && h("p.skipped", null, "Skipped:", entries.slice(0, MOST_SKIPPED).map(each), more);
}
