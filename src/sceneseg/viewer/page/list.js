// The left panel: the matches of a search, and the list of objects.

import { choose, next } from "./commands.js";
import { $, count, element, percent, sides, swatch, updateChildren } from "./dom.js";
import { arrangement, groupOf, listed, UNLISTED } from "./order.js";
import { entryOf, isReviewed, isSame, set, store, titleOf, watch } from "./store.js";

let madeRows = new WeakMap(); // by entry, which stays the same object until its item changes

function heading(entry) {
  const room = store.labels.rooms?.[entry.room];
  const text = room ? `${room.name} ${room.id} · ${room.area} m²` : entry.id >= 0 ? "In no room" : "Surfaces";
  return element("tr", { className: "group" }, element("th", { colSpan: 4 }, text));
}

function row(entry) {
  const isObject = entry.id >= 0;
  const color = store.coloring === "object" && isObject ? entry.objectColor : entry.classColor;
  const made = element(
    "tr",
    { onclick: () => choose(entry) },
    element("td", {}, isObject ? entry.id : ""),
    element("td", { className: "name", title: entry.name }, swatch(color), entry.name),
    element("td", {}, isObject ? sides(entry.size) : count(entry.points, "point")),
    element("td", {}, isReviewed(entry) ? "✓" : isObject ? percent(entry.score) : ""),
  );
  made.dataset.id = entry.id;
  made.classList.toggle("done", isReviewed(entry));
  made.classList.toggle("off", store.hidden.has(entry.name));
  madeRows.set(entry, made);
  return made;
}

function showList() {
  const hasRooms = store.labels?.rooms?.length > 0;
  const rows = listed().flatMap((entry, index, entries) => {
    const isFirst = index ? groupOf(entry) !== groupOf(entries[index - 1]) : true;
    const own = madeRows.get(entry) ?? row(entry);
    return isFirst && (hasRooms || !(entry.id >= 0)) ? [heading(entry), own] : [own];
  });
  updateChildren($("#objects tbody"), rows);
  for (const button of document.querySelectorAll("[data-sort]")) button.ariaPressed = button.dataset.sort === arrangement.sort;
  markSelection();
}

function markSelection() {
  const id = store.selection?.unlisted ? UNLISTED : store.selection?.id;
  $("#objects [aria-selected]")?.removeAttribute("aria-selected");
  const selected = $(`#objects [data-id="${id}"]`);
  if (selected) selected.ariaSelected = true;
  return selected;
}

function revealSelection() {
  if (arrangement.filter || arrangement.waitingOnly) showList(); // the selection is listed even if it does not fit
  markSelection()?.scrollIntoView({ block: "nearest" });
}

function showTally() {
  if (!store.labels) return;
  const { items, points, waiting, unlisted } = store.labels;
  $("#tally").textContent = `${items.filter(isReviewed).length} of ${items.length + (unlisted > 0)} reviewed`;
  $("#reviewed").value = 1 - waiting / points;
  $("#next").disabled = false;
}

function showMatches() {
  $("#found").hidden = !store.matches.length;
  const rows = store.matches.map((match) => {
    const properties = { onclick: () => choose(match), ariaSelected: isSame(match, store.selection) };
    const title = titleOf(entryOf(match)) + (match.id === -1 ? " (proposal)" : "");
    return element("li", properties, element("span", {}, title), percent(match.fit));
  });
  $("#matches").replaceChildren(...rows);
  $("#matches [aria-selected=true]")?.scrollIntoView({ block: "nearest" });
}

function arrange(changes) {
  Object.assign(arrangement, changes);
  showList();
}

export function connectList() {
  $("#filter").oninput = ({ target }) => arrange({ filter: target.value });
  $("#waiting-only").onchange = ({ target }) => arrange({ waitingOnly: target.checked });
  for (const button of document.querySelectorAll("[data-sort]")) {
    const { sort } = button.dataset;
    button.onclick = () => arrange({ sort, reversed: sort === arrangement.sort && !arrangement.reversed });
  }
  $("#next").onclick = next;
  $("#clear-matches").onclick = () => set({ matches: [] });
  watch(["coloring", "hidden"], () => (madeRows = new WeakMap()));
  watch(["labels", "coloring", "hidden"], showList);
  watch(["selection"], revealSelection);
  watch(["labels"], showTally);
  watch(["matches", "selection"], showMatches);
}
