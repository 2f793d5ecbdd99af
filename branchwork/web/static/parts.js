// Small pieces that several views share: icons, figures, buttons and fields.

import { h } from "./dom.js";
import { sentence } from "./wording.js";

const RING = "M8 1.75a6.25 6.25 0 1 0 0 12.5a6.25 6.25 0 1 0 0-12.5";
const DISC = "M8 1a7 7 0 1 0 0 14a7 7 0 1 0 0-14";
// Each status has a shape of its own, so that none is told by colour alone.
const SHAPES = {
  todo: { line: RING },
  doing: { faint: RING, line: "M8 1.75a6.25 6.25 0 0 1 6.25 6.25" },
  done: { solid: DISC, cut: "M5 8.2l2.1 2.1L11 6" },
  failed: { solid: DISC, cut: "M5.7 5.7l4.6 4.6m0-4.6l-4.6 4.6" },
  split: { line: "M3.5 2v8.5a2 2 0 0 0 2 2H13M3.5 4a2 2 0 0 0 2 2H13m-2-2l2 2l-2 2m0 2.5l2 2l-2 2" },
  skipped: { line: `${RING}M5.5 8h5` },
  paused: { line: `${RING}M6.5 6v4m3-4v4` },
  interrupted: { line: `${RING}M8 5v3.5m0 2.4v.1` },
  waiting: { solid: DISC, cut: "M6.2 6.3a1.85 1.85 0 1 1 2.7 1.7c-.6.3-.9.6-.9 1.1m0 2.2v.1" },
  checked: { solid: "M8 .8l6 2.1v4.6c0 3.6-2.4 6.2-6 7.7c-3.6-1.5-6-4.1-6-7.7V2.9z", cut: "M5.3 7.8l2 2l3.5-3.9" },
  judged: {
    line: "M1.2 8c1.6-3 3.9-4.5 6.8-4.5s5.2 1.5 6.8 4.5c-1.6 3-3.9 4.5-6.8 4.5S2.8 11 1.2 8zM8 6.3a1.7 1.7 0 1 0 0 3.4a1.7 1.7 0 1 0 0-3.4",
  },
  undone: { line: "M5.5 2.5l-3 3l3 3M2.5 5.5H10a3.75 3.75 0 0 1 0 7.5H6" },
  caution: { line: "M8 2l6.5 11.5h-13zM8 6.5v3m0 2v.1" },
  open: { faint: "M8 4.5a3.5 3.5 0 1 0 0 7a3.5 3.5 0 1 0 0-7" },
  chevron: { line: "M6 4l4 4l-4 4" },
  back: { line: "M10 4L6 8l4 4" },
  play: { solid: "M4.5 2.5l9 5.5l-9 5.5z" },
  stop: { solid: "M4 4h8v8H4z" },
  plus: { line: "M8 3v10M3 8h10" },
  file: { line: "M4 1.75h5l3.25 3.25v9.25H4zM9 1.75V5h3.25" },
};
const SAME_SHAPE = {
  running: "doing",
  starting: "doing",
  unproven: "interrupted",
  unverified: "interrupted",
  stale: "interrupted",
};
const icons = new Map();

export function icon(name) {
  if (!icons.has(name)) {
    const shape = SAME_SHAPE[name] ?? name;
    const paths = Object.entries(SHAPES[shape]).map(([kind, d]) => h("path", { class: kind, d }));
    icons.set(name, h("svg.icon", { class: `is-${shape}`, viewBox: "0 0 16 16", "aria-hidden": "true" }, paths));
  }
  return icons.get(name);
}

export const statusWords = (status) => ({ todo: "to do", doing: "working", waiting: "needs you" })[status] ?? status;
export const pill = (status) => h("span.pill", { class: `is-${status}` }, icon(status), statusWords(status));

const whole = new Intl.NumberFormat("en");
const timeOfDay = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const dayAndTime = new Intl.DateTimeFormat(undefined, {
  month: "short",
  day: "numeric",
  hour: "numeric",
  minute: "2-digit",
  hourCycle: "h23",
});

export const number = (value) => whole.format(value);
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const clock = (seconds) => timeOfDay.format(seconds * 1000);
export const day = (seconds) => dayAndTime.format(seconds * 1000);
export const lastName = (path) => path.split(/[\\/]/).pop();
export const shortId = (run) => run.slice(0, 6);

// These could make a command or a file read differently from how it runs.
const DISGUISES = /(?![\t\n ])[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]/gu;
export const undisguised = (code) => code.replace(/(?<!\\)\r\n/g, "\n").replace(DISGUISES, spelled);

function spelled(character) {
  const code = character.codePointAt(0);
  const [letter, digits] = code < 0x100 ? ["x", 2] : code < 0x10000 ? ["u", 4] : ["U", 8];
  return `\\${letter}${code.toString(16).padStart(digits, "0")}`;
}

export function duration(seconds) {
  if (seconds < 9.95) return `${seconds.toFixed(1)} s`;
  const all = Math.round(seconds);
  if (all < 60) return `${all} s`;
  return all < 3600
    ? `${Math.floor(all / 60)} min ${all % 60} s`
    : `${Math.floor(all / 3600)} h ${Math.floor(all / 60) % 60} min`;
}

/** A cost is left out where no price is known. */
export const dollars = ({ cost }) => cost !== null && `$${cost.toFixed(cost && cost < 1 ? 4 : 2)}`;

export function figures(usage, seconds) {
  const about = (figure) => figure && (usage.estimated ? `about ${figure}` : figure);
  const tokens = count(usage.total_tokens, "token");
  return [count(usage.calls, "model call"), about(tokens), about(dollars(usage)), seconds >= 0 && duration(seconds)];
}

export const facts = (items) => list("ul.facts", items.filter(Boolean));
export const button = (label, onclick, props) => h("button", { type: "button", onclick, ...props }, label);
export const link = (label, onclick) => button(label, onclick, { class: "link" });
export const submit = (label, props) => h("button.primary", { type: "submit", ...props }, label);
export const fault = (text) => text && h("p.fault", { role: "alert" }, sentence(text));

export const list = (name, items) => items.length > 0 && h(name, null, ...items.map((item) => h("li", null, item)));
export const shortCommit = (id) => h("code", null, id.slice(0, 12));

export function field(label, control, hint) {
  return h("label.field", null, h("span.label", null, label, hint && h("span.hint", null, ` ${hint}`)), control);
}

export function checkbox(label, hint, checked, change) {
  const box = h("input", { type: "checkbox", checked, onchange: (event) => change(event.target.checked) });
  return h("label.choice", null, box, h("span", null, label, hint && h("span.hint", null, ` ${hint}`)));
}

/** Ctrl+Enter submits too, since Enter alone starts a new line in a text area. */
export function form(name, send, props, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    send();
  };
  const onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
      event.preventDefault();
      event.currentTarget.requestSubmit();
    }
  };
  return h(name, { onsubmit, onkeydown, ...props }, ...children);
}
