// The server's messages are also the command line's. Here they are put in terms of the page's own fields and buttons.

const FIELDS = {
  after: "Follows",
  base: "Compare with",
  best_of: "Attempts side by side",
  branch: "Branch",
  check_each: "After each item",
  checks: "Check",
  contains: "Text it must contain",
  file: "File that must exist",
  goal: "Goal",
  max_cost: "Cost budget",
  max_time: "Time budget",
  max_tokens: "Token budget",
  message: "Feedback",
  milestones: "Milestone",
  name: "Name",
  note: "Note for the model",
  parallel: "Subtasks at once",
  plan: "File",
  run: "Command that must succeed",
  text: "Your text",
};

// By the code of an error, or the reason for a pause. Each takes the place of the advice for the command line.
const ADVICE = {
  budget: "",
  busy: "Wait for it, or pause it.",
  ended: "Retry gives a subtask a new attempt.",
  not_ended: "Resume goes on with it.",
  requested: "Resume goes on.",
  settled: "It was settled elsewhere meanwhile, so yours was not used.",
};

/** A first word that is an address or a file's name keeps its spelling. */
export const sentence = (text) => text.replace(/^[a-z](?=[a-z]*\b(?![:./_-]\S))/, (letter) => letter.toUpperCase());

export function inPageWords(text, code) {
  if (!Object.hasOwn(ADVICE, code)) return sentence(text);
  const cause = text.includes("; ") ? text.slice(0, text.lastIndexOf("; ")) : text;
  return `${sentence(cause)}. ${ADVICE[code]}`.trim();
}

/** A fault's place is a path in the request, such as edits, 0, modify, milestones, 1, file. */
export function faultWords({ place, message }) {
  const labels = place.flatMap((part, index) => {
    const position = place[index + 1];
    return Object.hasOwn(FIELDS, part) ? FIELDS[part] + (Number.isInteger(position) ? ` ${position + 1}` : "") : [];
  });
  return labels.length ? `${labels.join(", ")}: ${message}.` : `${sentence(message)}.`;
}
