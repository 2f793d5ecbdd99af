// What the page knows. Views read `state`, and `set` has them drawn again. The server does all the folding of events.

import { post } from "./api.js";
import { inPageWords } from "./wording.js";

export const ROOT = "0";

export const state = {
  overview: null,
  connection: "",
  menu: false,
  search: "",
  found: null, // The `runs` that match the search, and the `subject` that they were fetched for.
  filter: "all",
  copied: null, // The text whose Copy button was just pressed.
  drafts: new Map(JSON.parse(sessionStorage.getItem("drafts"))), // What has been typed, by field. It outlives a reload.
  ...forRun(null),
};

/** The part of the state that starts afresh with each run that is opened. */
export function forRun(run) {
  return {
    run,
    task: ROOT,
    live: null,
    at: null, // The event that the history slider is on, or null for the present.
    past: null,
    playing: false,
    received: 0, // When `live` came, on the page's own clock.
    lastReview: null,
    detail: null,
    diff: null,
    unfolded: new Map(), // Whether a file's diff is open, where the person has chosen.
    filesShown: 0, // Beyond the first page of a diff.
    pictures: new Map(), // Those that texts show from the workspace.
    folded: new Map(), // Whether a branch of the tree is folded, where the person has chosen.
    expanded: new Set(), // The lists of the first screen that are shown whole.
    target: null, // The selector of what the next drawing is to bring into view.
    topRow: 0, // The place of the first row in sight.
    dialog: null,
    editing: null, // The edit that was sent, until the review says how it went.
    sending: new Set(), // The actions that are on their way.
    answered: new Set(), // The questions that have had a response from this tab.
    pausing: false,
    refusal: "", // Why the form could not start a run.
    dismissed: new Set(), // Notices and errors of the launch.
    problem: "",
    notice: "",
  };
}

let listener = () => {};

export function onChange(callback) {
  listener = callback;
}

export function set(changes = {}) {
  Object.assign(state, changes);
  listener();
}

export const shown = () => (state.at === null ? state.live : (state.past ?? state.live));
export const launch = () => state.overview?.launches.find((each) => each.run_id === state.run);
export const launchError = () => launch()?.error && inPageWords(launch().error.replace(/\s+/g, " "), launch().code);
export const review = () => state.live?.result.questions.find((question) => question.kind === "review");
/** Between two rounds the last one stays on show, so that nothing moves under the pointer. */
export const shownReview = () => review() ?? (state.live.reviewing ? state.lastReview : null);
const ENDED = ["done", "unverified", "failed"];
export const ended = (view = state.live) => ENDED.includes(view?.result.status);
export const runPath = (rest = "") => `/runs/${encodeURIComponent(state.run)}${rest}`;

const trees = new WeakMap();

/** A view's subtasks by id, in order, each with its place in the tree. The goal stands as subtask 0. */
export function tasksOf(view) {
  if (trees.has(view)) return trees.get(view);
  const { result } = view;
  const status = ENDED.includes(result.status) ? result.status : result.tasks.length ? "split" : "doing";
  const root = { ...result, id: ROOT, name: "Goal", status, result: result.answer, subtasks: result.tasks };
  Object.assign(root, { total_usage: result.usage, undone: view.overview.status === "undone" });
  const asking = new Set(result.questions.map((question) => question.task));
  const tasks = new Map();
  const add = (task, parent, position) => {
    const placed = { ...task, parent, position, level: parent ? parent.level + 1 : 1 };
    if (result.status !== "running") {
      Object.assign(placed, { action: "", status: task.status === "doing" ? result.status : task.status });
    }
    if (placed.undone && (!parent || task.status === "done")) placed.status = "undone";
    if (asking.has(task.id)) placed.status = "waiting";
    tasks.set(task.id, placed);
    const below = task.subtasks.map((child, index) => add(child, placed, index + 1));
    placed.atWork = !parent || task.status === "doing" || below.some((child) => child.atWork);
    return placed;
  };
  add(root, null, 1);
  trees.set(view, tasks);
  return tasks;
}

/** The journal's clock moves only with an event, so a long command needs this one. */
export function secondsOf(task) {
  const quiet = state.at === null && task.atWork ? state.live.quiet_seconds : null;
  return task.seconds + (quiet === null ? 0 : quiet + (performance.now() - state.received) / 1000);
}

/** In the past, the selected subtask may not exist yet. */
export function selected() {
  const tasks = tasksOf(shown());
  return tasks.get(state.task) ?? tasks.get(ROOT);
}

export function select(task) {
  history.replaceState(null, "", `#/runs/${state.run}/${task}`);
  set({ task });
}

/** Select a subtask, and scroll to one `part` of its details. */
export function reveal(task, part) {
  state.target = part ? `#part-${part}` : "#detail > header";
  select(task);
}

/** Whether the subtask with this id is `task` or lies under it. */
export function isWithin(id, task) {
  for (let level = tasksOf(shown()).get(id); level; level = level.parent) if (level.id === task.id) return true;
  return task.id === ROOT;
}

/** The props of a field whose text is kept under `key`. */
export function draft(key, initial = "") {
  return { value: state.drafts.get(key) ?? initial, oninput: (event) => state.drafts.set(key, event.target.value) };
}

export const storeDrafts = () => sessionStorage.setItem("drafts", JSON.stringify([...state.drafts]));

export function forget(scope) {
  for (const key of state.drafts.keys()) if (key === scope || key.startsWith(`${scope} `)) state.drafts.delete(key);
}

/** Say what went wrong, in the dialog if one is open. */
export function fail({ message }) {
  state.dismissed.add(message); // A resume that fails says the same in its launch.
  set(state.dialog ? { dialog: { ...state.dialog, error: message } } : { notice: message });
}

/**
 * Post to the open run. Resolves to the server's answer or true once the action has taken effect; if it has not, to
 * false, and the page says why. The same action is dropped while it is on its way.
 */
export async function act(action, body) {
  const { sending } = state;
  const key = body?.question ?? action;
  if (sending.has(key)) return false;
  set({ sending: sending.add(key), notice: "", dialog: state.dialog && { ...state.dialog, error: "" } });
  try {
    return (await post(runPath(`/${action}`), body, { wait: true })) ?? true;
  } catch (error) {
    fail(error);
    return false;
  } finally {
    sending.delete(key);
    set();
  }
}

/** A question takes one response, so a second click is dropped. */
export async function respond(question, response) {
  const { answered } = state;
  if (answered.has(question.id)) return false;
  answered.add(question.id);
  const sent = await act("respond", { question: question.id, ...response });
  if (!sent) answered.delete(question.id);
  set();
  return sent;
}
