// The keyboard. The Help dialog in index.html lists these keys.

import * as commands from "./commands.js";
import { $ } from "./dom.js";
import { cancelStroke, finishStroke } from "./pointer.js";
import { set, store } from "./store.js";

let tinted = "class"; // the colouring to go back to from the photo

function togglePhoto() {
  if (store.coloring !== "photo") tinted = store.coloring;
  set({ coloring: store.coloring === "photo" ? tinted : "photo", matches: [] });
}

const resize = (factor) => set({ radius: Math.min(Math.max(store.radius * factor, 2), 80) });

const KEYS = {
  v: () => commands.setTool("select"),
  b: () => commands.setTool("brush"),
  l: () => commands.setTool("lasso"),
  x: () => commands.setTool("box"),
  m: () => commands.waitFor("merge"),
  s: () => commands.waitFor("split"),
  n: commands.next,
  f: commands.goTo,
  h: commands.wholeRoom,
  i: commands.toggleAlone,
  p: togglePhoto,
  t: () => set({ through: !store.through }),
  r: () => $("#name").focus(),
  "/": () => $("#sentence").select(),
  "?": () => $("#help").click(),
  "[": () => resize(1 / 1.25),
  "]": () => resize(1.25),
  delete: commands.remove,
  backspace: commands.remove,
  enter: () => finishStroke() || commands.acceptAndGoOn(),
  escape: () => cancelStroke() || commands.cancel(),
  ...Object.fromEntries([1, 2, 3, 4, 5].map((key) => [key, () => $("#modes").children[key - 1].click()])),
};
const REPEATING = ["[", "]", "z", "y"]; // a held Enter must not accept objects unseen

function commandFor(event) {
  const key = event.key.toLowerCase();
  if (event.repeat && !REPEATING.includes(key)) return null;
  if (event.target.matches("input:not([type=checkbox], [type=range])")) {
    return key === "escape" ? () => event.target.blur() : null;
  }
  if (key === "enter" && event.target.matches("button")) return null;
  if (!event.ctrlKey && !event.metaKey) return event.altKey ? null : KEYS[key];
  return { z: event.shiftKey ? commands.redo : commands.undo, y: commands.redo, s: () => $("#save").click() }[key];
}

export function connectKeys() {
  addEventListener("keydown", (event) => {
    const command = $("dialog[open]") ? null : commandFor(event);
    if (!command) return;
    event.preventDefault();
    command();
  });
  // A button that was clicked would otherwise take the next Enter.
  addEventListener("click", (event) => event.detail && event.target.closest("button")?.blur());
}
