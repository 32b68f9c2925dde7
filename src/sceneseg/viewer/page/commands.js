// What the user can do, whether by a button, a key or the pointer.

import { ask, inTurn, named, post, view } from "./api.js";
import { camera } from "./camera.js";
import { $, count, element } from "./dom.js";
import { listed, UNLISTED } from "./order.js";
import { entryOf, isProposal, isReviewed, isSame, say, set, store, titleOf, UNNAMED } from "./store.js";

const firstMode = (selection) => (selection && !selection.unlisted ? "add" : "new");

const placeInList = (rows) => rows.findIndex((entry) => isSame(entry, store.selection));
let latestPlace = 0; // of a selection in the list. Next goes on from there after a deletion

function select(selection) {
  const mode = isSame(selection, store.selection) ? store.mode : firstMode(selection);
  set({ selection, mode, awaited: null, alone: store.alone && selection !== null });
  const place = placeInList(listed());
  if (place >= 0) latestPlace = place;
}

/** Send a request about the selection, and show its answer. */
async function act(action, request = {}) {
  const answer = await ask(action, { item: named(store.selection), ...request });
  if (answer.edited && store.matches.length) set({ matches: [] });
  if ("select" in answer) select(answer.select);
  if (answer.message || "select" in answer) say(answer.message ?? "", answer.tone);
  return answer;
}

async function goToSelection() {
  if (!store.selection) return;
  if (store.selection.id < -1 || store.selection.unlisted) return wholeRoom();
  const seen = { ...view(), cut: store.chosenCut };
  const { eye, target, cut } = await ask("focus", { item: named(store.selection), view: seen });
  if (!eye) return;
  set({ cut });
  camera.flyTo(eye, target);
}

async function show(reference) {
  say("");
  set({ tool: "select" });
  if (reference.id === UNLISTED) await act("unlisted");
  else select(isProposal(reference) ? reference : { id: reference.id });
  await goToSelection();
}

async function showNext() {
  const rows = listed();
  const place = placeInList(rows);
  const start = place >= 0 ? place + 1 : latestPlace;
  const next = [...rows.slice(start), ...rows.slice(0, start)].find((entry) => !isReviewed(entry));
  if (next) return show(next);
  if (store.labels.unlisted || store.labels.items.some((entry) => entry.waiting)) {
    return say("All that is listed is reviewed. Clear the filter to see the rest.", "warning");
  }
  say("Everything is reviewed.", "good");
}

export function wholeRoom() {
  const { low, high, cut } = store.drawing;
  set({ cut, chosenCut: cut, alone: false });
  camera.flyTo(...camera.overview(low, [high[0], high[1], Math.min(high[2], cut)]));
}

export async function turnAbout(place) {
  const { target } = await ask("focus", { place, view: view() });
  if (target) camera.flyTo(camera.eye, target);
}

export const goTo = () => inTurn(goToSelection);
export const next = () => store.labels && inTurn(showNext);
export const remove = () => inTurn(() => store.selection && act("delete"));
export const undo = () => inTurn(() => act("undo"));
export const redo = () => inTurn(() => act("redo"));
export const toggleAlone = () => store.selection && set({ alone: !store.alone });
export const setTool = (tool) => set({ tool, awaited: null, mode: firstMode(store.selection) });

/** A choice in a list: the other half of a merge, or else the next thing to look at. */
export function choose(reference) {
  const isMerge = () => store.awaited === "merge" && reference.id !== UNLISTED;
  return inTurn(() => (isMerge() ? act("merge", { other: named(reference) }) : show(reference)));
}

/** `mode` is "select", "add" or "remove". */
export function click(place, mode) {
  const seen = view();
  return inTurn(() => act("click", { place, view: seen, mode: store.selection ? (store.awaited ?? mode) : "select" }));
}

/** `radius` is 0 for an outline. A `mode` overrules the chosen one. */
export function stroke(corners, radius, mode) {
  const request = { corners, radius, view: view(), through: store.through, protect: store.protect };
  return inTurn(() => act("stroke", { ...request, mode: mode ?? store.mode }));
}

/** Wait for the click that a merge or a split needs, or stop waiting. */
export function waitFor(step) {
  if (store.selection) set({ tool: "select", awaited: store.awaited === step ? null : step });
}

export function cancel() {
  if (store.awaited) set({ awaited: null });
  else if (store.tool !== "select") setTool("select");
  else if (store.selection) select(null);
  else set({ matches: [] });
}

export function rename(name) {
  return inTurn(() => act("rename", { name }));
}

export function acceptAndGoOn() {
  return inTurn(async () => {
    const entry = entryOf(store.selection);
    if (entry?.name === UNNAMED && !isReviewed(entry)) return $("#name").focus();
    if (entry && !(await act("rename", { name: entry.name })).edited) return;
    const { message } = store;
    await showNext();
    if (entry && !store.message.text) set({ message });
  });
}

export async function search(sentence) {
  if (!sentence.trim()) return set({ matches: [] });
  say("Searching…");
  const { matches = [], message, tone } = await ask("find", { sentence });
  await inTurn(async () => {
    set({ matches });
    if (matches.length) await show(matches[0]);
    say(message, tone);
  });
}

/** Long work on the whole result, during which editing goes on. */
export function run(action, request = {}) {
  say(action === "save" ? "Saving…" : "Working…");
  return act(action, request);
}

export async function download(format, reference) {
  say(`Writing ${reference ? titleOf(entryOf(reference)) : count(store.labels.points, "point")}…`);
  try {
    const response = await post("download", { format, item: named(reference) });
    const name = decodeURIComponent(response.headers.get("Content-Disposition").split("''")[1]);
    const href = URL.createObjectURL(await response.blob());
    element("a", { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
    say(`Sent ${name} to your browser.`, "good");
  } catch (error) {
    say(error.message, "bad");
  }
}
