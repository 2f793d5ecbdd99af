// The form that starts a run, a backlog or a review, and the budget fields that resuming shares with it.

import { post } from "./api.js";
import { h } from "./dom.js";
import { button, checkbox, fault, field, form, number, shortId, submit } from "./parts.js";
import { draft, forget, set, state } from "./store.js";

const SWITCHES = [
  ["review", "Review the plan", "before work starts and after each change"],
  ["ask", "Allow questions", "when only you can know"],
  ["approve", "Approve each action", "that writes a file or runs a command"],
];
const COUNTS = [
  ["parallel", "Subtasks at once", 64],
  ["best_of", "Attempts side by side", 8],
];
const BUDGETS = [
  ["max_tokens", "Token budget", { min: 1 }],
  ["max_cost", "Cost budget (US$)", { min: 0.0001, step: "any" }],
  ["max_time", "Time budget (s)", { min: 1, step: "any" }],
];

const EXAMPLE = "Total sales.csv by region, then write a one-page summary.md for a manager.";
const KINDS = {
  goal: {
    choice: "A new task",
    title: "What should be done?",
    about: "Branchwork plans your goal as a tree, and checks each step.",
    fields: () => [goalField({ required: true, autofocus: true, placeholder: EXAMPLE }), checksField(), branchField()],
    label: "Start run",
    route: "/runs",
    request: () => ({ goal: typed("goal"), ...whereItGoes() }),
    hides: ["plan", "check_each", "base"],
  },
  backlog: {
    choice: "A backlog",
    title: "Which list should be worked through?",
    about: "Each open box of a Markdown task list is a subtask, and is ticked once it is verified.",
    fields: () => [
      lineField("File", "plan", "a task list or a plan file in the workspace", {
        required: true,
        placeholder: "tasks.md",
      }),
      commandsField("After each item", "check_each", "optional: commands that every item must pass, one on each line"),
      checksField(),
      branchField(),
    ],
    label: "Start run",
    route: "/runs",
    request: () => ({ plan: typed("plan").trim(), check_each: typedLines("check_each"), ...whereItGoes() }),
    hides: ["goal", "base"],
  },
  review: {
    choice: "A review of a change",
    title: "Which change should be tested?",
    about: "Evaluators hunt for its faults in copies, and give a command that shows each.",
    fields: () => [
      lineField("Compare with", "base", "optional: a branch or commit; without one, the uncommitted work is reviewed"),
      goalField({ rows: 3, placeholder: "What the change is for; by default, its commit messages" }),
      checksField(),
      checkbox("Fix what is found", "", switchedOn("fix"), (on) => state.drafts.set("start fix", on)),
    ],
    label: "Start review",
    route: "/reviews",
    request: () => ({ goal: typed("goal"), base: typed("base").trim() || null, fix: switchedOn("fix") }),
    hides: ["plan", "check_each", "branch"],
  },
};

let sending = false;

const kind = () => state.drafts.get("start kind") ?? "goal";
const typed = (name) => state.drafts.get(`start ${name}`) ?? "";
const typedLines = (name) =>
  typed(name)
    .split("\n")
    .filter((line) => line.trim());
const whereItGoes = () => ({ after: typed("after") || null, branch: typed("branch").trim() || null });

const goalField = (props) => field("Goal", h("textarea", { id: "goal", rows: 5, ...props, ...draft("start goal") }));
const lineField = (label, name, hint, props) =>
  field(label, h("input", { type: "text", spellcheck: "false", ...props, ...draft(`start ${name}`) }), hint);
const commandsField = (label, name, hint) =>
  field(label, h("textarea.code", { rows: 2, spellcheck: "false", ...draft(`start ${name}`) }), hint);
const checksField = () =>
  commandsField("Checks", "checks", "optional: commands that must succeed at the end, one on each line");
const branchField = () =>
  lineField(
    "Branch",
    "branch",
    "optional: work apart from your files, and commit each verified subtask to this git branch",
  );

const switchedOn = (name) => state.drafts.get(`start ${name}`) ?? state.overview.defaults[name] ?? false;

export function budgetFields(scope, current, used = {}) {
  return BUDGETS.map(([name, label, limits]) => {
    const unset = name === "max_time" ? "no limit" : "the default";
    const placeholder = current[name] === null ? unset : number(current[name]);
    const input = h("input", { type: "number", placeholder, ...limits, ...draft(`${scope} ${name}`) });
    return field(label, input, used[name] > 0 && `${number(used[name])} used`);
  });
}

export function typedBudgets(scope) {
  return Object.fromEntries(BUDGETS.map(([name]) => [name, Number(state.drafts.get(`${scope} ${name}`)) || null]));
}

export function followUp() {
  state.drafts.set("start after", state.run).delete("start kind");
  location.hash = "#/new";
}

export function startAfresh() {
  state.drafts.delete("start after");
  set({ refusal: "" });
}

/** Whether the form still holds what this run was started with. */
export const isInForm = (run) => state.drafts.get("start sent") === run;

/** The form keeps its text until the run is in the journal, since a start can still fail after it was accepted. */
export function forgetOnceStarted(runs) {
  if (!runs.some(({ run_id: run }) => isInForm(run))) return;
  // What was typed for another kind of run has not been sent.
  const unsent = KINDS[kind()].hides.map((name) => [name, typed(name)]);
  forget("start");
  for (const [name, text] of unsent) state.drafts.set(`start ${name}`, text);
}

function followsView() {
  const run = state.drafts.get("start after");
  const words =
    run && `This follows up run ${shortId(run)}: it knows that run's results, and its checks must still pass.`;
  return run && h("div.banner.quiet", null, h("p", null, words), button("Start afresh", startAfresh));
}

export function startView() {
  const { workspace, defaults } = state.overview;
  const { title, about, fields, label } = KINDS[kind()];
  const howMany = ([name, label, max]) =>
    field(label, h("input", { type: "number", min: 1, max, placeholder: defaults[name], ...draft(`start ${name}`) }));
  return form(
    "form.sheet",
    start,
    { key: "start", oninput: () => state.drafts.delete("start sent") },
    h("h1", null, title),
    h("p.hint", null, about, " The workspace is ", h("code", null, workspace), "."),
    h("div.kinds", { role: "radiogroup", "aria-label": "Kind of run" }, Object.entries(KINDS).map(kindView)),
    kind() !== "review" && followsView(),
    h("div.fields", { key: kind() }, fields()),
    h(
      "fieldset",
      null,
      h("legend.label", null, "Your part"),
      SWITCHES.map(([name, label, hint]) =>
        checkbox(label, hint, switchedOn(name), (on) => state.drafts.set(`start ${name}`, on)),
      ),
    ),
    h("div.columns", null, COUNTS.map(howMany)),
    h("div.columns", null, budgetFields("start", defaults)),
    fault(state.refusal),
    h("div.actions", null, submit(label)),
  );
}

function kindView([name, { choice }]) {
  const onchange = () => state.drafts.set("start kind", name) && set({ refusal: "" });
  return h(
    "label.choice",
    null,
    h("input", { type: "radio", name: "kind", checked: name === kind(), onchange }),
    choice,
  );
}

async function start() {
  if (sending) return;
  sending = true;
  const { route, request } = KINDS[kind()];
  try {
    const launch = await post(route, {
      ...request(),
      checks: typedLines("checks"),
      ...Object.fromEntries(COUNTS.map(([name]) => [name, Number(typed(name)) || null])),
      ...Object.fromEntries(SWITCHES.map(([name]) => [name, switchedOn(name)])),
      ...typedBudgets("start"),
    });
    state.drafts.set("start sent", launch.run_id);
    location.hash = `#/runs/${launch.run_id}`;
  } catch (error) {
    state.refusal = error.message;
  }
  sending = false;
  set();
}
