// What the work changed: its diff, and a file as it left it.

import { download, get } from "./api.js";
import { h } from "./dom.js";
import { button, count, icon, lastName, link, number, undisguised } from "./parts.js";
import { ROOT, fail, runPath, selected, set, state } from "./store.js";

const FILES_A_PAGE = 200;
const LINES_UNFOLDED = 600;
const HUNK = /^@@ -(\d+)\S* \+(\d+)/;
const MARKS = { "+": "added", "-": "removed", " ": "same" };
const drawn = new WeakMap();

export const fileLink = (path, label = [undisguised(path)]) => link([icon("file"), ...label], () => openFile(path));

export function diffstat({ files }) {
  const sum = (name) => files.reduce((total, file) => total + file[name], 0);
  return (
    files.length > 0 && [count(files.length, "file"), " ", counts({ added: sum("added"), removed: sum("removed") })]
  );
}

const counts = ({ added, removed }) =>
  h("span.counts", null, h("ins", null, `+${number(added)}`), " ", h("del", null, `−${number(removed)}`));

const listed = (files) => files.slice(0, state.filesShown + FILES_A_PAGE);

/** The first files start unfolded, as far as that keeps the page quick. */
export function unfoldedFiles({ files }) {
  let room = LINES_UNFOLDED;
  return listed(files).filter(({ path, added, removed, text }) => {
    const fits = added + removed <= room && text !== null;
    room -= fits ? added + removed : 0;
    return state.unfolded.get(path) ?? fits;
  });
}

export function diffView(diff) {
  const open = new Set(unfoldedFiles(diff));
  const items = listed(diff.files).map((file) => fileView(file, open.has(file)));
  const left = diff.files.length - items.length;
  const more = left > 0 && button(`Show more files (${number(left)})`, () => set({ filesShown: items.length }));
  return h("ul.files", null, items, ...[more, ...diff.notes].map((note) => note && h("li.hint", null, note)));
}

function fileView(file, open) {
  const { path, kind } = file;
  const fold = () => set({ unfolded: state.unfolded.set(path, !open) });
  return h(
    "li.file",
    { key: path },
    h(
      "header",
      null,
      button(icon("chevron"), fold, { class: "link fold", "aria-label": "Diff", "aria-expanded": String(open) }),
      kind === "deleted" ? h("s", null, undisguised(path)) : fileLink(path),
      h("span.hint", null, kind),
      counts(file),
    ),
    open && file.text !== null && hunks(file),
  );
}

function hunks(file) {
  if (drawn.has(file)) return drawn.get(file);
  let [before, after] = [0, 0];
  const lines = file.text.split("\n").map((line) => {
    const [hunk, kind] = [line.match(HUNK), MARKS[line[0]] ?? "about"];
    if (hunk) [before, after] = [hunk[1] - 1, hunk[2] - 1];
    if (kind === "removed" || kind === "same") before += 1;
    if (kind === "added" || kind === "same") after += 1;
    return h("div", { class: kind, "data-line": { removed: before, about: "" }[kind] ?? after }, line);
  });
  drawn.set(file, h("div.diff.code", null, lines));
  return drawn.get(file);
}

async function openFile(path) {
  const query = { path, task: selected().id, at: state.at };
  try {
    const file = await get(runPath("/file"), query);
    const send = () => download(runPath("/download"), query, lastName(path)).catch(fail);
    set({ dialog: { title: path, label: "Download", wide: true, body: () => fileBody(file, query.task), send } });
  } catch (error) {
    fail(error);
  }
}

function fileBody(file, task) {
  const who = task === ROOT ? "the run" : `subtask ${task}`;
  const when = file.from_snapshot ? `as ${who} left it` : "as it is in the workspace now";
  const shown = preview(file);
  const text = file.text && h("pre.file", { tabindex: 0 }, undisguised(file.text));
  return [
    h("p.hint", null, `${count(file.size, "byte")}, ${when}. ${file.picture ? "" : file.note}`),
    shown,
    shown && text ? h("details", null, h("summary", null, "As text"), text) : text,
  ];
}

function preview({ path, picture, rows: [head, ...rows], more_rows }) {
  if (picture) return h("img.picture", { src: picture, alt: path });
  const row = (cells, tag) => h("tr", null, ...cells.map((cell) => h(tag, null, cell)));
  const caption = h("caption.hint", null, `${more_rows ? "The first " : ""}${count(rows.length, "row")}`);
  return (
    head && h("div.prose", null, h("table", null, caption, row(head, "th"), ...rows.map((each) => row(each, "td"))))
  );
}
