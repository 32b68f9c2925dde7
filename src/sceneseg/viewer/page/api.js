// Requests to the server. Every answer brings this tab's copy of the labels up to date.

import { camera } from "./camera.js";
import { entryOf, hiddenIds, isProposal, set, store } from "./store.js";

const STOPPED = "The viewer does not answer. Your edits are kept; start it again to go on.";

function unpack(text) {
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let index = 0; index < bytes.length; index++) bytes[index] = binary.charCodeAt(index);
  return new Uint32Array(bytes.buffer);
}

/** An item or a proposal, as a request names it. */
export const named = (reference) => reference && (isProposal(reference) ? { token: reference.token } : { id: reference.id });

/** What this tab shows, which decides what a click or a stroke is on. */
export function view() {
  const { eye, target, width, height } = camera;
  return { eye, target, width, height, cut: store.cut, hidden: hiddenIds() };
}

export async function post(action, request) {
  const options = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(request) };
  const response = await fetch(`api/${action}`, options).catch(() => Promise.reject(new Error(STOPPED)));
  if (!response.ok) throw new Error(await response.text());
  return response;
}

export async function ask(action, request = {}) {
  let answer;
  try {
    answer = await (await post(action, { ...request, version: store.labels?.version ?? 0 })).json();
  } catch (error) {
    set({ server: { ...store.server, progress: null, notes: [error.message] } });
    return { message: error.message, tone: "bad" };
  }
  for (const reference of [answer.select, ...(answer.matches ?? [])]) {
    if (isProposal(reference)) reference.vertices = unpack(reference.vertices);
  }
  takeState(answer.state, answer);
  return answer;
}

/** The codes of all vertices, or of those `at` some rising indices. */
function takeCodes(codes, at) {
  const [values, vertices] = [unpack(codes), at === undefined ? null : unpack(at)];
  if (vertices) vertices.forEach((vertex, index) => (store.codes[vertex] = values[index]));
  else store.codes.set(values);
  store.changed = vertices;
}

function takeState({ labels, ...server }, answer) {
  if (server.key !== store.drawing.key) return location.reload(); // another run, or another frame
  if (JSON.stringify(server) !== JSON.stringify(store.server)) set({ server });
  if (!labels || labels.version <= (store.labels?.version ?? 0)) return;
  const { codes, at, items, ...totals } = labels;
  takeCodes(codes, at);
  const merged = { ...store.labels, ...totals };
  const changed = new Map(items.map((entry) => [entry.id, entry]));
  merged.items = merged.ids.map((id) => changed.get(id) ?? store.items.get(id));
  store.items = new Map(merged.items.map((entry) => [entry.id, entry]));
  const isGone = store.selection && !entryOf(store.selection) && !("select" in answer);
  set({ labels: merged, matches: store.matches.filter(entryOf), ...(isGone && { selection: null, awaited: null }) });
}

let queue = Promise.resolve();
let waiting = 0;

/** Run `job` after all that the user did before it, so that it finds the selection that those have left. */
export function inTurn(job) {
  document.body.ariaBusy = ++waiting > 0;
  queue = queue.then(job).catch(console.error).finally(() => (document.body.ariaBusy = --waiting > 0));
  return queue;
}
