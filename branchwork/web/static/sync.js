// Keeping the state current: the stream, the view of the past, and the selected subtask's activity and diff.

import { follow, get } from "./api.js";
import { unfoldedFiles } from "./files.js";
import { forgetOnceStarted } from "./start.js";
import { ROOT, forRun, review, runPath, selected, set, shown, state } from "./store.js";
import { sentence } from "./wording.js";

const PAGE = 50;
const SNAPSHOTS = ["snapshot_taken", "checkpoint", "run_ended", "undo_ended"];
const LOST = "The connection to the server is lost. Trying again…";
const RESTARTED = "The server was restarted. Open the new address that it printed, and this tab will follow.";

let unfollow = () => {};
const loading = new Set();
// These count the updates that bear on the selected subtask's steps, and on its files.
const touched = { detail: 0, diff: 0 };

export function openAddress() {
  const [, run = null, task = ROOT] = location.hash.match(/^#\/runs\/([\w-]+)(?:\/([\w.]+))?$/) ?? [];
  const same = run === state.run && state.overview;
  set({ ...(same ? {} : forRun(run)), task, menu: false });
  if (!same) connect();
}

/** A hidden tab lets go of its stream, since a browser keeps only six connections to one server. */
export function connect() {
  unfollow();
  if (document.hidden && state.overview) return;
  unfollow = follow(state.run, state.live?.seq, {
    overview(overview) {
      if (state.connection) state.answered.clear(); // A response may have gone down with the server.
      forgetOnceStarted(overview.runs);
      set({ overview, connection: "" });
    },
    problem: ({ error }) => set({ problem: sentence(error) }),
    lost: (error) => set({ connection: error?.status === 401 ? RESTARTED : LOST }),
    run(live) {
      const { run_id: whole } = live.result;
      if (whole !== state.run) return location.replace(location.hash.replace(`/runs/${state.run}`, `/runs/${whole}`));
      const gap = !state.live || live.events[0].seq > state.live.seq + 1;
      if (gap || live.events.some(({ task }) => task === selected().id)) touched.detail += 1;
      if (gap || live.events.some(({ type }) => SNAPSHOTS.includes(type))) touched.diff += 1;
      const pausing = state.pausing && live.result.status === "running";
      set({ live, received: performance.now(), problem: "", pausing });
      state.lastReview = review() ?? (live.reviewing ? state.lastReview : null);
    },
  });
}

/** Fetch what the state lacks. With one request of a kind at a time, a dragged slider or a held key skips the rest. */
export function loadMissing() {
  loadFound();
  if (!state.live) return;
  const { at } = state;
  if (at !== null && state.past?.seq !== at) return fetchOnce("past", () => loadPast(at));
  const task = selected().id;
  const subject = `${task} ${at === null ? "now" : shown().seq}`;
  for (const [kind, load] of Object.entries({ detail: loadDetail, diff: loadDiff })) {
    const version = at === null ? touched[kind] : 0;
    if (state[kind]?.subject !== subject || state[kind].version !== version) {
      fetchOnce(kind, () => load({ task, subject, version }, at));
    }
  }
  const lacking = state.diff?.subject === subject && unfoldedFiles(state.diff).find(({ text }) => text === null);
  if (lacking) fetchOnce("hunks", () => loadHunks(state.diff, lacking, at));
}

/** The server searches, since it has the whole of each goal, and older runs. It does so again when the list changes. */
function loadFound() {
  const { search, overview } = state;
  const subject = JSON.stringify([search, overview?.runs.map(({ run_id, status }) => run_id + status)]);
  if (!search.trim() || state.found?.subject === subject) return;
  const load = async () => ({ found: { subject, ...(await get("/runs", { search }).catch(() => ({ runs: [] }))) } });
  fetchOnce("found", load);
}

async function fetchOnce(kind, load) {
  if (loading.has(kind)) return;
  const { run } = state;
  loading.add(kind);
  const changes = await load();
  loading.delete(kind);
  set(run === state.run ? changes : {});
}

export function refreshDiff() {
  touched.diff += 1;
  set();
}

async function loadDiff(about, at) {
  const failed = (error) => ({ files: [], notes: [], error: error.message });
  return { diff: { ...about, ...(await get(runPath(`/tasks/${about.task}/diff`), { at }).catch(failed)) } };
}

/** For a file that the whole diff had no room for. */
async function loadHunks(diff, file, at) {
  const text = await get(runPath(`/tasks/${diff.task}/diff`), { at, path: file.path }).then(
    ({ files }) => files.find(({ path }) => path === file.path)?.text ?? "It no longer differs.",
    (error) => error.message,
  );
  diff.files = diff.files.map((each) => (each === file ? { ...file, text } : each));
  return {};
}

function loadPast(at) {
  return get(runPath(), { at }).then(
    (past) => ({ past }),
    (error) => ({ at: null, playing: false, notice: error.message }),
  );
}

async function loadDetail(detail, at) {
  const failed = (error) => ({ steps: [], earlier: 0, error: error.message });
  const page = await get(runPath(`/tasks/${detail.task}/activity`), { at, limit: PAGE }).catch(failed);
  let { steps, earlier } = page;
  // Earlier pages that were opened stay, if the new steps join on to them.
  const old = state.detail?.subject === detail.subject ? state.detail : null;
  const joint = old?.steps.findIndex((step) => step.seq === steps[0]?.seq) ?? -1;
  if (joint > 0) [steps, earlier] = [[...old.steps.slice(0, joint), ...steps], old.earlier];
  return { detail: { ...detail, steps, earlier, error: page.error } };
}

export async function loadEarlier() {
  const { task, steps } = state.detail;
  try {
    const page = await get(runPath(`/tasks/${task}/activity`), { at: steps[0].seq - 1, limit: PAGE });
    if (state.detail?.steps[0] !== steps[0]) return;
    set({ detail: { ...state.detail, steps: [...page.steps, ...state.detail.steps], earlier: page.earlier } });
  } catch (error) {
    set({ notice: error.message });
  }
}
