// What a person should know about the open run before all else: errors, why it stopped, and what waits.

import { openResume } from "./dialogs.js";
import { h } from "./dom.js";
import { button } from "./parts.js";
import { copyButton } from "./prose.js";
import { revisionView, unsentReplies } from "./questions.js";
import { ROOT, ended, launch, launchError, set, shown, state } from "./store.js";
import { inPageWords } from "./wording.js";

const INTERRUPTED = "The process that drove this run has stopped. Nothing is lost: Resume goes on from the last step.";

function banner(key, tone, text, ...more) {
  const role = ["notice", "problem", "error"].includes(key) && "alert";
  return text && h("div.banner", { key, class: tone, role }, h("p", null, text), ...more);
}

const clearNotice = () => set({ notice: "" });
const dismiss = (mark) => button("Dismiss", () => set({ dismissed: state.dismissed.add(mark) }));
const dismissible = (key, tone, text) => !state.dismissed.has(text) && banner(key, tone, text, dismiss(text));

export function banners() {
  const now = state.at === null;
  const { notices = [], at_start: news, phase } = (now && launch()) || {};
  const error = now && shown().result.status !== "running" && launchError();
  return [
    banner("notice", "bad", state.notice, button("Dismiss", clearNotice)),
    banner("problem", "bad", state.problem),
    dismissible("error", "bad", error),
    phase === "starting" ? banner("status", "quiet", notices.at(-1) ?? "Resuming…") : whyItWaits(now),
    dismissible("news", "quiet", phase === "working" && news),
    now && banner("feedback", "quiet", waitingFeedback()),
    now && plannersReply(),
    banner("undone", "warn", undone()),
    ...(now ? unsentReplies().map(unsent) : []),
  ];
}

/** Why a run failed, or is unverified, is in the lists below. */
function whyItWaits(now) {
  const { result, paused_for: reason } = shown();
  if (result.status === "interrupted") return banner("status", "warn", INTERRUPTED);
  if (result.status !== "paused" || (now && reason === "person" && result.questions.length > 0)) return null;
  const raise = now && reason === "budget" && button("Raise budgets", openResume, { class: "primary" });
  return banner("status", "warn", inPageWords(result.message, reason), raise);
}

function unsent([key, text]) {
  const discard = () => state.drafts.delete(key) && set();
  const words = `This was not sent, since the question was settled meanwhile: “${text}”`;
  return banner(key, "warn", words, h("div.actions", null, copyButton(text, "your text"), button("Discard", discard)));
}

function waitingFeedback() {
  const { unread_feedback: unread, result } = state.live;
  if (!unread.length || ended()) return "";
  const asking = result.questions.some((question) => question.kind !== "review");
  const until =
    result.status !== "running" ? "you resume the run" : asking ? "you respond below" : "the current step ends";
  return `Your feedback waits until ${until}: “${unread.join("” “")}”`;
}

/** In a review, its card shows this. */
function plannersReply() {
  const revision = state.live.revisions.findLast(({ reason }) => reason === "person");
  const mark = JSON.stringify(revision);
  if (!revision || state.live.reviewing || state.dismissed.has(mark) || (ended() && !revision.answered)) return null;
  return h("div.banner.quiet", { key: "reply" }, revisionView(revision), dismiss(mark));
}

function undone() {
  const { undone: extent, undos } = shown().result;
  if (!extent) return "";
  const { task, finished, command, way_back: wayBack } = undos.at(-1);
  const whose = extent === "wholly" ? "The changes of this run" : "Some changes of this run";
  const what = undos.length === 1 && task !== ROOT && command === "undo" ? `The changes of subtask ${task}` : whose;
  const how = `In a terminal, this puts every file back as it was before the last ${command}:`;
  return `${what} were ${finished ? "" : "partly "}taken out of the workspace. ${how}\n${wayBack}`;
}
