// The list of runs.

import { h } from "./dom.js";
import { button, day, icon, lastName, shortId, statusWords } from "./parts.js";
import { startAfresh } from "./start.js";
import { set, state } from "./store.js";

const FILTERS = {
  all: ["All", () => true],
  attention: ["Needs you", (status) => ["waiting", "paused", "interrupted", "unverified"].includes(status)],
  running: ["Running", (status) => ["starting", "running"].includes(status)],
  done: ["Done", (status) => status === "done"],
  failed: ["Failed", (status) => status === "failed"],
};

const statusOf = (run) => (run.waiting ? "waiting" : run.status);

const search = ({ target: { value } }) => set({ search: value, found: value.trim() ? state.found : null });

function finder() {
  const option = ([value, [label]]) => h("option", { value, selected: value === state.filter }, label);
  const onchange = ({ target }) => set({ filter: target.value });
  const box = { type: "search", placeholder: "Search", "aria-label": "Search runs", maxlength: 1000 };
  return h(
    "div.finder",
    null,
    h("input", { ...box, value: state.search, oninput: search }),
    h("select", { "aria-label": "Filter by status", onchange }, Object.entries(FILTERS).map(option)),
  );
}

export function sidebarView() {
  const { runs = [], launches = [] } = state.overview ?? {};
  const unborn = launches.filter(
    (each) => each.phase === "starting" && !runs.some((run) => run.run_id === each.run_id),
  );
  const all = [...unborn.map((each) => ({ ...each, status: "starting" })), ...runs];
  const current = (run) => runs.find((each) => each.run_id === run.run_id) ?? run;
  const found = state.search.trim() && state.found ? state.found.runs.map(current) : all;
  const rows = found.filter((run) => FILTERS[state.filter][1](statusOf(run)));
  const none = all.length ? "No run matches." : "None yet. Runs from the command line appear here too.";
  return h(
    "aside.sidebar",
    { class: state.menu && "expanded" },
    h(
      "div.brand",
      null,
      h("img", { src: "/static/logo.svg", alt: "", width: 26, height: 26 }),
      h("strong", null, "Branchwork"),
      button("Runs", () => set({ menu: !state.menu }), { class: "menu", "aria-expanded": String(state.menu) }),
    ),
    h("a.button.new", { href: "#/new", onclick: startAfresh }, icon("plus"), "New run"),
    h(
      "nav",
      { "aria-label": "Runs" },
      h("h2", null, "Runs"),
      all.length > 0 && finder(),
      state.overview && !rows.length && h("p.hint", null, none),
      h("ul", { onclick: () => set({ menu: false }) }, rows.map(row)),
    ),
  );
}

function row(run) {
  const elsewhere = run.workspace && run.workspace !== state.overview.workspace && lastName(run.workspace);
  const status = statusOf(run);
  const about = [statusWords(status), run.started && day(run.started), elsewhere].filter(Boolean).join(" · ");
  return h(
    "li",
    { key: run.run_id },
    h(
      "a",
      { href: `#/runs/${run.run_id}`, "aria-current": run.run_id === state.run && "page" },
      icon(status),
      h("span.goal", { dir: "auto", title: run.goal }, run.label || run.goal),
      h("span.hint", null, h("code", null, shortId(run.run_id)), ` · ${about}`),
    ),
  );
}
