// What a run is waiting to hear from a person: a review, an answer or an approval.

import { assumptionsView } from "./assumptions.js";
import { confirmSkip } from "./dialogs.js";
import { h } from "./dom.js";
import { button, fault, form, icon, link, submit, undisguised } from "./parts.js";
import { prose } from "./prose.js";
import { ROOT, draft, respond, reveal, review, set, shownReview, state, tasksOf } from "./store.js";

const PRIMARY = { class: "primary" };

const openQuestions = () => [...new Set([...state.live.result.questions, shownReview()].filter(Boolean))];
/** The rounds of a review share one card, and the feedback that is half typed in it. */
const placeOf = (question) => (question.kind === "review" ? "review" : question.id);
const draftKey = (place) => `${state.run} reply ${place}`;

export const questionViews = () => openQuestions().map((each) => VIEWS[each.kind](each, replyField(each)));

/** The drafts, with their keys, of replies to questions that are gone. */
export function unsentReplies() {
  if (state.sending.size > 0 || state.live.reviewing) return [];
  const open = openQuestions().map((question) => draftKey(placeOf(question)));
  return [...state.drafts].filter(([key, text]) => key.startsWith(draftKey("")) && !open.includes(key) && text.trim());
}

/** Why the planner was called, what it said, and what it changed. */
export function revisionView({ reason, task, cause, reply, changes, answered }) {
  const subject = task === ROOT ? "The goal" : `Subtask ${task}`;
  const why = {
    person: () => h("p.hint", { dir: "auto" }, `You ${answered ? "asked" : "said"}: ${cause}`),
    failure: () => h("div.stack", null, h("strong", null, `${subject} failed:`), h("pre", null, cause)),
    replan: () => h("p.hint", null, `${subject} is done, and the planner looked at the rest again.`),
  };
  const lines = changes.map((change) => h("li", null, `The planner ${change}`));
  return h(
    "div.revision.stack",
    null,
    why[reason](),
    reply && prose(reply),
    lines.length ? h("ul.changed", null, lines) : h("p.hint", null, "The plan is unchanged."),
  );
}

function reviewBody() {
  const thinking = !review() && state.live.result.action;
  const hint = "Select a subtask to edit it, say what should change, or ask a question. Work waits until you accept.";
  const words = h("p.hint", null, thinking ? "The planner is reading your feedback…" : hint);
  // The newest comes first, since the card may have no room for them all.
  const revisions = state.live.revisions.map(revisionView).reverse();
  return h("div.stack", null, words, ...revisions, assumptionsView(state.live.result.assumption_details));
}

function replyField(question) {
  const key = draftKey(placeOf(question));
  const typed = () => state.drafts.get(key) ?? "";
  async function send(action) {
    const text = typed();
    if (!(await respond(question, { action, text: action === "accept" ? "" : text }))) return;
    if (typed() === text) state.drafts.delete(key);
    set(state.dialog?.question === question ? { dialog: null } : {});
  }
  /** Accepting carries no words, so any that were typed are first offered to be sent by `action`. */
  function accept(action, sendLabel, acceptLabel) {
    if (!typed().trim()) return send("accept");
    const body = () => [h("p.text", { dir: "auto" }, `“${typed()}”`)];
    const other = button(acceptLabel, () => send("accept"));
    const title = "You have not sent this";
    set({ dialog: { title, question, body, other, label: sendLabel, send: () => send(action) } });
  }
  const view = (label, props) =>
    h("textarea", { rows: 1, "aria-label": label, placeholder: label, ...props, ...draft(key) });
  return { view, send, accept };
}

function card(question, title, send, body, ...controls) {
  const props = { key: placeOf(question), class: question.kind, "aria-label": title };
  const busy = { "aria-busy": String(state.answered.has(question.id)) };
  return form(
    "form.question",
    send,
    props,
    h("h2", null, icon("waiting"), title, toAsker(question)),
    body,
    fault(question.error),
    h("div.actions", busy, controls),
  );
}

const toAsker = ({ task }) => task !== ROOT && link(`Subtask ${task}`, () => reveal(task));

function asker({ task }) {
  return `“${tasksOf(state.live).get(task)?.name ?? task}”`;
}

const VIEWS = {
  review: (question, reply) =>
    card(
      question,
      "Review the plan",
      () => reply.send("reply"),
      reviewBody(),
      reply.view("What should change?", { required: true }),
      h("button", { type: "submit" }, "Send feedback"),
      button("Undo", () => respond(question, { action: "undo" })),
      button("Accept plan", () => reply.accept("reply", "Send feedback", "Discard it and accept"), PRIMARY),
    ),
  ask: (question, reply) =>
    card(
      question,
      `A question from ${asker(question)}`,
      () => reply.send("reply"),
      prose(question.text),
      reply.view("Your answer", { required: true }),
      submit(state.live.result.status === "paused" ? "Answer and go on" : "Answer"),
      question.task !== ROOT && button("Skip the subtask", () => confirmSkip(tasksOf(state.live).get(question.task))),
    ),
  approve: (question, reply) =>
    card(
      question,
      `Approve this for ${asker(question)}?`,
      () => reply.send("reject"),
      h("pre", null, undisguised(question.text)),
      reply.view("If you refuse, say why (optional)"),
      h("button", { type: "submit" }, "Refuse"),
      button("Approve", () => reply.accept("reject", "Refuse, and say this", "Discard it and approve"), PRIMARY),
    ),
};
