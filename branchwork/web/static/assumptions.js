// What the goal left open, and what was chosen. In a review of the plan, a person confirms or corrects each.

import { h } from "./dom.js";
import { button, field, list } from "./parts.js";
import { draft, fail, respond, review, set, shownReview, state } from "./store.js";

const NO_REVIEW = "The plan is no longer waiting for review, so this was not sent. Your text is kept.";

export function assumptionsView(assumptions) {
  return list("ul.assumptions", assumptions.map(assumption));
}

function assumption(each) {
  const { id, text, status, correction } = each;
  const small = (label, onclick) => button(label, onclick, { class: "small", "aria-label": `${label} ${id}` });
  const confirm = () => respond(shownReview(), { action: "confirm", assumptions: [id] });
  const reviewing = state.at === null && shownReview();
  return [
    h("span.id", null, id),
    h("p", { dir: "auto" }, correction ? [h("s", null, text), ` ${correction}`] : text),
    h("span.hint", null, status),
    reviewing && status === "assumed" && small("Confirm", confirm),
    reviewing && small("Correct", () => openCorrection(each)),
  ];
}

function openCorrection({ id, text }) {
  const key = `${state.run} correct ${id}`;
  const body = () => [
    h("p.text", { dir: "auto" }, text),
    field("What is right", h("textarea", { rows: 3, required: true, ...draft(key) })),
  ];
  const send = async () => {
    const [question, right] = [review(), state.drafts.get(key)];
    if (!question) return fail({ message: NO_REVIEW });
    const sent = await respond(question, { action: "correct", assumptions: [id], text: right });
    if (sent) set({ editing: { key, sentTo: question.id } });
  };
  set({ dialog: { key, title: `Correct ${id}`, label: "Send", body, send } });
}
