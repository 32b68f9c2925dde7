// Which items the list shows, and in which order. "Next" follows the same order.

import { GREY, isReviewed, isSame, store } from "./store.js";

export const UNLISTED = "unlisted"; // the id of the row for unreviewed points of no item
export const arrangement = { filter: "", waitingOnly: false, sort: "id", reversed: false };

const COMPARISONS = {
  id: (a, b) => a.id - b.id,
  name: (a, b) => a.name.localeCompare(b.name),
  size: (a, b) => Math.hypot(...b.size) - Math.hypot(...a.size),
  score: (a, b) => a.score - b.score,
};

/** Objects of a room come together; then those of no room, then the surfaces. */
export const groupOf = (entry) => (entry.id >= 0 ? (entry.room >= 0 ? entry.room : 1e6) : 2e6);

export function listed() {
  if (!store.labels) return [];
  const { filter, waitingOnly, sort, reversed } = arrangement;
  const text = filter.trim().toLocaleLowerCase();
  const fits = (entry) => entry.name.toLocaleLowerCase().includes(text) || String(entry.id) === text;
  const isWanted = (entry) => isSame(entry, store.selection) || (fits(entry) && !(waitingOnly && isReviewed(entry)));
  const entries = store.labels.items.toSorted((a, b) => {
    const within = a.id < 0 ? b.id - a.id : COMPARISONS[sort](a, b) * (reversed ? -1 : 1);
    return groupOf(a) - groupOf(b) || within;
  });
  const waiting = store.labels.unlisted;
  if (waiting) entries.push({ id: UNLISTED, name: "unlabelled", points: waiting, waiting, classColor: GREY });
  return entries.filter(isWanted);
}
