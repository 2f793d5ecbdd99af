// The plan as an ARIA tree. The selection follows the focus.

import { h } from "./dom.js";
import { duration, icon, statusWords } from "./parts.js";
import { ROOT, secondsOf, select, selected, set, shown, state, tasksOf } from "./store.js";

const MOST_MARKS = 4;
const ROWS_ABOVE = 10;
const ROWS_BELOW = 120;
const ROWS_UNFOLDED = 12;
const rows = new Map();
let scrolledTo = "";

const isSettled = (task) => task.deleted || (task.status === "done" && task.subtasks.every(isSettled));
/** Finished branches fold by themselves, unless the plan is short enough to see whole. */
const isFolded = (task) =>
  state.folded.get(task.id) ?? Boolean(task.parent && tasksOf(shown()).size > ROWS_UNFOLDED && isSettled(task));
const isHidden = ({ parent }) => parent && (isFolded(parent) || isHidden(parent));
const visible = () => [...tasksOf(shown()).values()].filter((task) => !isHidden(task));

export function treeView() {
  const current = selected();
  for (let above = current.parent; above; above = above.parent) if (isFolded(above)) state.folded.set(above.id, false);
  return h(
    "section.pane.plan",
    { "aria-label": "Plan" },
    h(
      "div.legend",
      null,
      h("h2", null, "Plan"),
      h("span", null, icon("checked"), "checked by code"),
      h("span", null, icon("judged"), "judged by a model"),
    ),
    h(
      "div.tree",
      { role: "tree", "aria-label": "Subtasks", onkeydown, onscroll },
      visible().map((task, place) => keptRow(looksOf(task, task === current, isNearSight(place)))),
    ),
  );
}

/** Keep the selected row in sight or, with only the goal selected, the one that asks, works or has failed. */
export function scrollTree() {
  const tree = document.querySelector(".tree");
  if (!tree) {
    scrolledTo = "";
    return;
  }
  const { needs_you: asking, at_work: working, failed } = shown().overview;
  const chosen = selected().id !== ROOT;
  const id = chosen ? selected().id : [...asking, ...working, ...failed].find(({ task }) => task !== ROOT)?.task;
  const [row, mark] = [document.getElementById(`task-${id}`), `${state.run} ${id}`];
  if (!row || mark === scrolledTo) return;
  scrolledTo = mark;
  // Nothing moves under a person who is looking through the tree.
  if (!chosen && tree.matches(":hover, :focus-within")) return;
  const top = row.offsetTop - tree.scrollTop;
  const inSight = top >= row.offsetHeight && top + row.offsetHeight <= tree.clientHeight;
  if (!inSight) tree.scrollTop = row.offsetTop - tree.clientHeight / 2;
}

const isNearSight = (place) => !place || (place >= state.topRow - ROWS_ABOVE && place < state.topRow + ROWS_BELOW);

function onscroll({ target }) {
  const topRow = Math.floor(target.scrollTop / target.firstChild.offsetHeight);
  if (topRow !== state.topRow) set({ topRow });
}

/** All that a row shows. One that is not `near` the sight holds only its name, which keeps a large plan quick. */
function looksOf(task, current, near) {
  const { id, name, level, position, deleted, status } = task;
  const children = task.subtasks.length;
  const seconds = secondsOf(task);
  return {
    ...{ id, name, level, position, deleted, status, children, current, near },
    siblings: task.parent?.subtasks.length ?? 1,
    expanded: !isFolded(task),
    note: noteOn(task),
    outcomes: deleted ? [] : task.milestones.map((milestone) => milestone.outcome),
    guides: guidesOf(task),
    time: seconds > 0 && duration(seconds),
  };
}

function noteOn({ status, action, attempts, subtasks, deleted }) {
  if (deleted) return "";
  if (["waiting", "failed", "skipped", "undone"].includes(status))
    return (status === "failed" && action) || statusWords(status);
  return action || (attempts && subtasks.length ? "split after failing" : "");
}

/** The lines to the left of a row: one for each ancestor that has more children to come, then its own branch. */
function guidesOf(task) {
  const lines = [];
  for (let level = task; level.parent; level = level.parent) {
    const more = level.position < level.parent.subtasks.length;
    lines.unshift(`${more ? "through" : ""} ${level === task ? "branch" : ""}`);
  }
  return lines;
}

/** A row that looks as before gets the same description, which `patch` skips. */
function keptRow(looks) {
  const mark = JSON.stringify(looks);
  if (rows.get(looks.id)?.mark !== mark) rows.set(looks.id, { mark, row: row(looks) });
  return rows.get(looks.id).row;
}

function row(looks) {
  const { id, name, status, deleted, current, children, expanded, outcomes } = looks;
  const words = deleted ? "deleted" : statusWords(status);
  return h(
    "div.row",
    {
      key: id,
      id: `task-${id}`,
      class: deleted ? "deleted" : status,
      role: "treeitem",
      tabindex: current ? 0 : -1,
      "aria-label": `${id === ROOT ? "" : `${id} `}${name}, ${words}`,
      "aria-description": outcomes.length > 0 && `milestones: ${outcomes.join(", ")}`,
      "aria-level": looks.level,
      "aria-posinset": looks.position,
      "aria-setsize": looks.siblings,
      "aria-selected": String(current),
      "aria-expanded": children > 0 && String(expanded),
      onclick: () => select(id),
    },
    ...(looks.near ? cells(looks, words) : [name]),
  );
}

function cells({ id, name, status, children, expanded, outcomes, guides, note, time }, words) {
  const fold = (event) => {
    event.stopPropagation();
    toggle(id);
  };
  return [
    guides.map((line) => h("span.guide", { class: line })),
    h("span.node", { class: children > 0 && expanded && "stem", title: words }, icon(status)),
    id !== ROOT && h("span.id", null, id),
    h("span.name", { dir: "auto" }, name),
    children > 0 && h("span.fold", { onclick: fold }, icon("chevron"), !expanded && String(children)),
    h("span.note", null, note),
    h("span.marks", { title: outcomes.join(", ") }, marks(outcomes)),
    h("span.time", null, time),
  ];
}

function marks(outcomes) {
  if (outcomes.length <= MOST_MARKS) return outcomes.map(icon);
  return [...new Set(outcomes)].flatMap((kind) => [
    icon(kind),
    String(outcomes.filter((each) => each === kind).length),
  ]);
}

function toggle(id) {
  state.folded.set(id, !isFolded(tasksOf(shown()).get(id)));
  const hidesSelection = isHidden(selected());
  if (hidesSelection) select(id);
  else set();
}

function onkeydown(event) {
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  const [tasks, task] = [visible(), selected()];
  const place = tasks.indexOf(task);
  const parent = task.subtasks.length > 0;
  const open = parent && !isFolded(task);
  const startsWithKey = (each) => each.name.toLowerCase().startsWith(event.key.toLowerCase());
  const byLetter = () => go([...tasks.slice(place + 1), ...tasks].find(startsWithKey));
  const action =
    {
      ArrowDown: () => go(tasks[place + 1]),
      ArrowUp: () => go(tasks[place - 1]),
      ArrowRight: () => (open ? go(tasks[place + 1]) : parent && toggle(task.id)),
      ArrowLeft: () => (open ? toggle(task.id) : go(task.parent)),
      Home: () => go(tasks[0]),
      End: () => go(tasks.at(-1)),
      Enter: () => document.getElementById("detail").focus(),
      " ": () => parent && toggle(task.id),
    }[event.key] ??
    (event.key.length === 1 && byLetter);
  if (!action) return;
  event.preventDefault();
  action();
}

function go(task) {
  if (!task) return;
  select(task.id);
  const element = document.getElementById(`task-${task.id}`);
  element.focus({ preventScroll: true });
  element.scrollIntoView({ block: "nearest" });
}
