// This tab's state. The labels are a copy of the server's; everything else belongs to the tab alone.

export const store = {
  drawing: null, // what is drawn: its size, bounds and textures
  server: {}, // progress, notes, undo and redo
  labels: null, // the items, rooms and counts
  items: new Map(), // by id
  codes: null, // for each vertex: twice its item's slot, plus one if it is reviewed
  changed: null, // the vertices whose codes the latest answer changed; null for all
  selection: null, // {id} for an item; a proposal also has a token, its vertices and its box
  matches: [],
  awaited: null, // "merge" or "split", while it waits for its click
  tool: "select",
  mode: "add",
  radius: 16,
  through: false,
  protect: true,
  coloring: "class",
  tint: 0.6,
  cut: 0, // the height above which only the selection is drawn
  chosenCut: 0, // as the user has set it: `cut` is raised for a tall object, and comes back afterwards
  hidden: new Set(), // names of classes
  alone: false,
  names: true,
  boxes: false,
  rooms: false,
  message: { text: "", tone: "" },
};

export const UNLABELLED = ""; // stands for the points of no item among the hidden classes
export const GREY = [150, 150, 150]; // their colour
export const UNNAMED = "object";

const watchers = [];

/** Call `action` now, and whenever one of `keys` is set. */
export function watch(keys, action) {
  watchers.push({ keys, action });
  action();
}

export function set(values) {
  Object.assign(store, values);
  for (const { keys, action } of watchers) if (keys.some((key) => key in values)) action();
}

export const say = (text, tone = "") => set({ message: { text, tone } });
export const isProposal = (reference) => reference?.token !== undefined;

/** The name, box and size of an item or a proposal; undefined if it is gone. */
export const entryOf = (reference) => (isProposal(reference) ? reference : store.items.get(reference?.id));
export const isReviewed = (entry) => (isProposal(entry) ? entry.reviewed : entry.waiting === 0);
export const titleOf = (entry) => (entry.id >= 0 ? `${entry.name} ${entry.id}` : entry.name);

export function isSame(a, b) {
  return Boolean(a && b) && a.id === b.id && a.token === b.token;
}

/** Whether an item is hidden, unless it is selected. */
export function isHidden(entry) {
  return (store.alone && store.selection !== null) || store.hidden.has(entry?.name ?? UNLABELLED);
}

export function hiddenIds() {
  const ids = [...store.items.values()].filter((entry) => isHidden(entry) && !isSame(entry, store.selection));
  return ids.map((entry) => entry.id).concat(isHidden(null) ? [-1] : []);
}
