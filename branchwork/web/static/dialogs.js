// The one modal dialog, and its small uses: feedback, budgets, retry, skip, cancel and undo.

import { h } from "./dom.js";
import { button, checkbox, fault, field, form, submit } from "./parts.js";
import { budgetFields, typedBudgets } from "./start.js";
import { ROOT, act, draft, forget, set, state } from "./store.js";

const close = () => set({ dialog: null });

/** `state.dialog` has a `title` and a `body` function. It may have a `label` for `send`, and an `other` button. */
export function dialogView() {
  const { title, body, label, send, other, error, wide } = state.dialog ?? {};
  const onclose = (event) => event.target.open || close();
  return h(
    "dialog",
    { class: wide && "wide", "aria-labelledby": "dialog-title", onclose },
    state.dialog &&
      form(
        "form",
        send ?? close,
        { "aria-busy": String(state.sending.size > 0) },
        h("h2", { id: "dialog-title" }, title),
        h("div.body", null, body()),
        fault(error),
        h("div.actions", null, button("Close", close), other, label && submit(label)),
      ),
  );
}

/** A dialog whose button posts an action. What was typed under `scope` is kept until that works. */
function openAction(action, scope, dialog, request = () => ({})) {
  const send = async () => {
    if (!(await act(action, request()))) return;
    if (scope) forget(scope);
    if (state.dialog?.send === send) close();
  };
  set({ dialog: { ...dialog, send } });
}

export function openFeedback() {
  const key = `${state.run} steer`;
  const body = () => [
    h("p.hint", null, "The planner changes what is still to do, or answers your question."),
    field("Feedback", h("textarea", { rows: 4, required: true, ...draft(key) })),
  ];
  openAction("steer", key, { title: "Give feedback", label: "Send", body }, () => ({ message: state.drafts.get(key) }));
}

export function openResume() {
  const scope = `${state.run} resume`;
  const { usage, seconds } = state.live.result;
  const used = { max_tokens: usage.total_tokens - usage.cached_tokens, max_cost: usage.cost, max_time: seconds };
  const body = () => [
    h("p.hint", null, "Budgets count the whole run, from its start. One left empty stays as it is."),
    h("div.columns", null, budgetFields(scope, state.live.budgets, used)),
  ];
  // A budget that is still too low pauses the run again, so what was typed stays to be corrected.
  openAction("resume", null, { title: "Raise budgets", label: "Resume", body }, () => typedBudgets(scope));
}

export function confirmCancel() {
  const body = () => [
    h("p", null, "It ends as failed. Its record and its files stay, and you can retry a subtask later."),
  ];
  openAction("cancel", null, { title: "Cancel this run?", label: "End the run", body });
}

export function confirmSkip({ id, name }) {
  const next = state.live.result.status === "running" ? "The run goes" : "When you resume it, the run goes";
  const words = `It is no part of the goal any more, and its unverified work is taken out. ${next} on without it.`;
  const dialog = { title: `Skip ${id} ${name}?`, label: "Skip it", body: () => [h("p", null, words)] };
  openAction("skip", null, dialog, () => ({ task: id }));
}

export function openRetry(task) {
  const key = `${state.run} retry ${task.id}`;
  let revert = false;
  const body = () => [
    h("p.hint", null, "It gets a new attempt, and so does all that depends on it."),
    field("Note for the model", h("textarea", { rows: 3, ...draft(key) }), "optional"),
    checkbox("First put the files back", "its changes are undone, and your own stay", revert, (on) => (revert = on)),
  ];
  const title = task.id === ROOT ? "Retry the goal" : `Retry ${task.id} ${task.name}`;
  openAction("retry", key, { title, label: "Retry", body }, () => ({
    task: task.id,
    note: state.drafts.get(key) ?? "",
    revert,
  }));
}

export function confirmUndo({ id }) {
  const body = () => [
    h("p", null, "Its changes to the workspace are taken back, and all others stay. If they clash, nothing changes."),
  ];
  const send = async () => {
    const undone = await act("undo", { task: id });
    if (undone) set({ dialog: null, notice: undone.not_undone.map((what) => `Not undone: ${what}`).join("\n") });
  };
  const title = id === ROOT ? "Undo this run's changes?" : `Undo the changes of subtask ${id}?`;
  set({ dialog: { title, label: "Undo them", body, send } });
}
