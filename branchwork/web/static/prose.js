// Markdown. The server parses it into harmless elements, and until they come it is shown as it was written.

import { get, post } from "./api.js";
import { h } from "./dom.js";
import { fileLink } from "./files.js";
import { button } from "./parts.js";
import { runPath, selected, set, state } from "./store.js";

const MOST_KEPT = 200;
const MOST_PICTURES = 40;
const COPIED_MS = 1500;
const parsed = new Map();

export function prose(text) {
  if (!parsed.has(text)) {
    if (parsed.size >= MOST_KEPT) parsed.delete(parsed.keys().next().value);
    parsed.set(text, null);
    post("/markdown", { text }).then(
      (nodes) => parsed.set(text, nodes) && set(),
      () => {}, // It stays as it was written.
    );
  }
  const nodes = parsed.get(text);
  return nodes ? h("div.prose", { dir: "auto" }, nodes.map(element)) : h("div.text", { dir: "auto" }, text);
}

function element(node) {
  if (typeof node === "string") return node;
  const { href, "data-file": file, "data-picture": picture, "data-box": box } = node.attributes;
  const children = node.children.map(element);
  const src = picture && pictureAt(picture);
  if (src) return h("img.picture", { src, alt: children.join("") });
  if (file || picture) return fileLink(file ?? picture, children);
  if (box) return h("input", { type: "checkbox", checked: box === "done", disabled: true, "aria-label": box });
  const away = href && { target: "_blank", rel: "noopener noreferrer", title: href };
  return h(node.tag, { ...node.attributes, ...away }, children);
}

/** A picture of the workspace, as the selected subtask left it. Until it comes, or if it cannot, there is a link. */
function pictureAt(path) {
  const { pictures } = state;
  const { id: task, status } = selected();
  const key = `${task} ${status} ${path}`;
  if (!pictures.has(key) && pictures.size < MOST_PICTURES) {
    pictures.set(key, null);
    get(runPath("/file"), { path, task }).then(
      ({ picture }) => pictures.set(key, picture) && set(),
      () => {},
    );
  }
  return pictures.get(key);
}

export function copyButton(text, what) {
  const copy = async () => {
    try {
      await navigator.clipboard.writeText(text);
    } catch {
      return set({ notice: "The browser refused to copy. Select the text instead." });
    }
    set({ copied: text });
    setTimeout(() => set({ copied: null }), COPIED_MS);
  };
  return button(state.copied === text ? "Copied" : "Copy", copy, { class: "small", "aria-label": `Copy ${what}` });
}
