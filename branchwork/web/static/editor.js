// Editing the plan during a review. The page only words an edit: the run decides whether it is allowed.

import { h } from "./dom.js";
import { catchUp, same } from "./merging.js";
import { button, checkbox, field } from "./parts.js";
import { ROOT, fail, respond, review, set, shownReview, state, tasksOf } from "./store.js";

const MOST_MILESTONES = 20;
const CHECKS = [
  ["run", "Command that must succeed"],
  ["file", "File that must exist"],
  ["contains", "Text it must contain"],
];
const NO_REVIEW = "The plan is no longer waiting for review, so this was not saved. Your text is kept.";
const BLANK = { name: "", goal: "", milestones: [], free: false };

const send = (edit) => respond(shownReview(), { action: "edit", edits: [edit] });

/** A button that does not apply keeps its place, so that another never slides under the pointer. */
export function editButtons(task) {
  const open = task.status !== "done" && !task.deleted;
  const inner = task.id !== ROOT;
  const move = (by) => () => send({ op: "move", target: task.id, position: task.position + by });
  const edit = (op, title) => () => openEditor(op, task, title);
  const inside = ["Add inside", open, edit("split", `Add a subtask inside ${inner ? task.id : "the goal"}`)];
  const all = [
    ["Edit", open, edit("modify", `Edit subtask ${task.id}`)],
    ["Add after", true, edit("add", `Add a subtask after ${task.id}`)],
    inside,
    ["Move up", open && task.position > 1, move(-1)],
    ["Move down", open && task.position < task.parent?.subtasks.length, move(1)],
    ["Delete", open, () => send({ op: "delete", target: task.id })],
  ];
  return h(
    "div.actions.editing",
    { role: "group", "aria-label": "Edit the plan", "aria-busy": String(state.answered.has(shownReview().id)) },
    (inner ? all : [inside]).map(([label, applies, onclick]) => button(label, onclick, { disabled: !applies })),
  );
}

/** The editor stays open until the next round of the review says how its edit went, so a refusal loses no text. */
export function settleEditor() {
  const question = review();
  if (!state.editing || question?.id === state.editing.sentTo || (!question && state.live.reviewing)) return;
  const { key } = state.editing;
  state.editing = null;
  if (!question?.error) state.drafts.delete(key);
  if (state.dialog?.key === key) state.dialog = question?.error ? { ...state.dialog, error: question.error } : null;
}

function plain({ description, run = null, file = null, contains = null, keep = false, ...more }) {
  const { function: python = null, ability = null, check = null, with: given = {} } = more;
  return { description, run, file, contains, keep, function: python, ability, check, with: given };
}

function fieldsOf({ name, goal, milestones, needs }) {
  const own = milestones.filter((each) => !each.each_subtask);
  return { name, goal, milestones: own.map(plain), free: needs?.length === 0 };
}

/** A draft is the `spec` being typed and the `base` that it began from. It is kept until it is saved or discarded. */
function openEditor(op, task, title) {
  const key = `${state.run} ${op} ${task.id}`;
  const current = () => (op === "modify" ? fieldsOf(tasksOf(state.live).get(task.id) ?? task) : BLANK);
  const reset = () => state.drafts.set(key, { base: current(), spec: structuredClone(current()) });
  let kept = state.drafts.has(key) && !same(state.drafts.get(key).base, state.drafts.get(key).spec);
  if (!kept) reset();
  const discard = () => {
    kept = false;
    reset();
    set();
  };
  const body = () => [
    kept && h("div.banner.quiet", null, h("p", null, "This is your unsaved draft."), button("Discard it", discard)),
    ...editorView(state.drafts.get(key).spec),
  ];
  const save = async () => {
    const [question, draft] = [review(), state.drafts.get(key)];
    if (state.editing) return;
    const message = question ? catchUp(draft, current()) : NO_REVIEW;
    if (message) return fail({ message });
    const edit = op === "modify" ? changes(draft) : { op, subtasks: [newSubtask(draft.spec)] };
    if (await send({ ...edit, target: task.id })) set({ editing: { key, sentTo: question.id } });
  };
  set({ dialog: { key, title, label: "Save", wide: true, body, send: save } });
}

function newSubtask({ free, ...spec }) {
  return { ...spec, needs: free ? [] : null };
}

/** Only what was changed is sent: a milestone that a person sends can no longer be corrected by a model. */
function changes({ base, spec }) {
  const changed = Object.entries(spec).filter(([name, value]) => !same(value, base[name]));
  const { free, ...fields } = Object.fromEntries(changed);
  return { op: "modify", ...fields, ...(free === undefined ? {} : { needs: free ? [] : "all" }) };
}

function bound(object, name) {
  return { value: object[name] ?? "", oninput: (event) => (object[name] = event.target.value || null) };
}

function editorView(spec) {
  const add = () => {
    spec.milestones.push(plain({ description: null }));
    set();
  };
  return [
    field("Name", h("input", { required: true, maxlength: 200, ...bound(spec, "name") })),
    field("Goal", h("textarea", { rows: 3, required: true, ...bound(spec, "goal") })),
    h(
      "p.label",
      null,
      "Milestones",
      h("span.hint", null, " Code checks one that has a command or a file. A model judges the rest."),
    ),
    h(
      "div.stack",
      null,
      spec.milestones.map((milestone, place) => milestoneView(spec, milestone, place)),
    ),
    h("div", null, spec.milestones.length < MOST_MILESTONES && button("Add a milestone", add)),
    checkbox("Independent", "it need not wait for the subtasks before it", spec.free, (on) => (spec.free = on)),
  ];
}

function milestoneView(spec, milestone, place) {
  const remove = () => {
    spec.milestones.splice(place, 1);
    set();
  };
  const description = {
    required: true,
    rows: 1,
    placeholder: "What must be true",
    "aria-label": `Milestone ${place + 1}`,
  };
  // Text areas, since an input would drop the line breaks of a command.
  const check = ([name, label]) =>
    field(label, h("textarea.code", { rows: 1, spellcheck: "false", ...bound(milestone, name) }));
  return h(
    "div.milestone",
    null,
    h(
      "div.actions",
      null,
      h("textarea", { ...description, ...bound(milestone, "description") }),
      button("Remove", remove),
    ),
    h("div.columns", null, CHECKS.map(check)),
  );
}
