// Talking to the server. The token goes in a header, so the stream is read with fetch rather than EventSource.

import { faultWords, inPageWords } from "./wording.js";

const RETRY_MS = 1000;

/** Move the token from the address to this origin's storage, where other tabs find it too. */
export function adoptToken() {
  const token = new URLSearchParams(location.search).get("token");
  if (!token) return;
  localStorage.setItem("token", token);
  history.replaceState(null, "", `/${location.hash}`);
}

async function request(path, { query = {}, headers, ...options } = {}) {
  const given = new URLSearchParams(Object.entries(query).filter(([, value]) => value != null));
  const authorization = `Bearer ${localStorage.getItem("token")}`;
  const response = await fetch(`/api${path}?${given}`, { ...options, headers: { ...headers, authorization } }).catch(
    () => {
      throw new Error("The server does not answer. Is `branchwork serve` still running?");
    },
  );
  if (response.ok) return response;
  const { faults, error = response.statusText, code } = await response.json().catch(() => ({}));
  const why = faults?.map(faultWords).join(" ") ?? inPageWords(error, code);
  throw Object.assign(new Error(why), { status: response.status });
}

export async function get(path, query) {
  return (await request(path, { query })).json();
}

export async function post(path, body = {}, query = {}) {
  const headers = { "content-type": "application/json" };
  const response = await request(path, { method: "POST", query, headers, body: JSON.stringify(body) });
  return response.status === 204 ? null : response.json();
}

export async function download(path, query, name) {
  const href = URL.createObjectURL(await (await request(path, { query })).blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** Call `on[name](data)` for each message, and `on.lost(error)` for each break, until the returned function is called. */
export function follow(run, lastId, on) {
  const stop = new AbortController();
  const deliver = (fields) => {
    if (stop.signal.aborted) return;
    lastId = fields.id ?? lastId;
    on[fields.event]?.(JSON.parse(fields.data));
  };
  (async () => {
    while (!stop.signal.aborted) {
      let fault = null;
      try {
        const headers = lastId ? { "last-event-id": lastId } : {};
        await readMessages(await request("/stream", { query: { run }, headers, signal: stop.signal }), deliver);
      } catch (error) {
        fault = error;
      }
      if (!stop.signal.aborted) on.lost(fault);
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
  })();
  return () => stop.abort();
}

async function readMessages(response, deliver) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const messages = (rest + chunk.value).split("\n\n");
    rest = messages.pop();
    for (const message of messages) {
      deliver(Object.fromEntries(message.split("\n").map((line) => line.match(/^(\w*): ?(.*)$/s).slice(1))));
    }
  }
}
