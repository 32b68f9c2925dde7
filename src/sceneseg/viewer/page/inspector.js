// The panel about the selection, and the exports.

import { ask, named } from "./api.js";
import { download, goTo, remove, rename, toggleAlone, waitFor } from "./commands.js";
import { $, count, element, percent, sides } from "./dom.js";
import { entryOf, isProposal, isReviewed, say, store, titleOf, UNNAMED, watch } from "./store.js";

const PAUSE = 250; // milliseconds that a selection must last before names are suggested for it
let shownName = null; // which selection, under which name, the Name box was filled for
let suggested = null; // which selection, of which size, the suggestions are for
let offered = null; // the classes that the Name box completes
let timer;

function reviewText(entry) {
  if (isReviewed(entry)) return "reviewed";
  if (isProposal(entry)) return "a proposal";
  return entry.waiting < entry.points ? `${percent(1 - entry.waiting / entry.points)} reviewed` : "not reviewed";
}

function showSelection() {
  const entry = entryOf(store.selection);
  $("#selection").hidden = !entry;
  $("#nothing").hidden = Boolean(entry);
  if (!entry) return (shownName = suggested = null);
  const title = entry.unlisted ? "All unlabelled" : entry.id < -1 ? `All ${entry.name}` : titleOf(entry);
  $("#subject").textContent = title;
  $("#review").textContent = reviewText(entry);
  $("#review").className = `badge ${isReviewed(entry) ? "good" : "warning"}`;
  $("#facts").textContent = `${count(entry.points, "point")} · ${sides(entry.size)} m`;
  const key = JSON.stringify(named(store.selection));
  if (shownName !== key + entry.name) $("#name").value = entry.name === UNNAMED ? "" : entry.name;
  shownName = key + entry.name;
  if (suggested !== key + entry.points) suggest((suggested = key + entry.points), entry);
}

function suggest(key, entry) {
  $("#suggestions").replaceChildren();
  clearTimeout(timer);
  if (entry.id < -1 || entry.unlisted) return;
  timer = setTimeout(async () => {
    const { names = [], message } = await ask("suggest", { item: named(entry) });
    if (key !== suggested) return;
    if (message) say(`No names could be suggested. ${message}`, "bad");
    $("#suggestions").replaceChildren(...names.map((name) => element("button", { onclick: () => rename(name) }, name)));
  }, PAUSE);
}

function openExports(reference) {
  const formats = store.drawing.formats.filter((format) => format.single || !reference);
  const send = (format) => {
    $("#exports").close();
    download(format.name, reference);
  };
  $("#exports h2").textContent = reference ? `Export ${$("#subject").textContent} alone` : "Export the whole result";
  $("#formats").replaceChildren(...formats.map((format) => element("button", { onclick: () => send(format) }, format.text)));
  $("#exports").showModal();
}

export function connectInspector() {
  $("#naming").onsubmit = (event) => {
    event.preventDefault();
    rename($("#name").value);
    document.activeElement.blur(); // so that Ctrl-Z undoes the edit, not the typing
  };
  $("#name").onfocus = ({ target }) => target.select();
  $("#merge").onclick = () => waitFor("merge");
  $("#split").onclick = () => waitFor("split");
  $("#delete").onclick = remove;
  $("#focus").onclick = goTo;
  $("#isolate").onclick = toggleAlone;
  $("#export-item").onclick = () => openExports(store.selection);
  $("#export").onclick = () => openExports(null);
  watch(["selection", "labels"], showSelection);
  watch(["awaited", "alone"], () => {
    $("#merge").ariaPressed = store.awaited === "merge";
    $("#split").ariaPressed = store.awaited === "split";
    $("#isolate").ariaPressed = store.alone;
  });
  watch(["labels"], () => {
    if (!store.labels || offered === store.labels.classes) return;
    offered = store.labels.classes;
    $("#known-names").replaceChildren(...offered.map((value) => element("option", { value })));
  });
}
