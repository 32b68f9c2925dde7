// The header, the tools, the View panel and the messages.

import { redo, run, search, setTool, undo, wholeRoom } from "./commands.js";
import { $, element, swatch } from "./dom.js";
import { GREY, set, store, UNLABELLED, watch } from "./store.js";

const TURNING = "Right-drag turns; with Shift it moves.";
const HINTS = {
  merge: "Click the object to merge it with, here or in the list. Esc cancels.",
  split: "Click the part to split off. For an exact cut, use the lasso with Split off. Esc cancels.",
  nothing: "Drag to turn, Shift-drag to move, scroll to zoom. Click an object to select it.",
  select: "Shift-click what is missing. Ctrl-click what does not belong. Enter accepts and goes on.",
  unlisted: "Make objects of these points with the brush, or press Delete to say that they are none.",
  brush: `Drag over points. Ctrl removes. ${TURNING}`,
  lasso: `Drag around points, or click corners and press Enter. Ctrl removes. ${TURNING}`,
  box: `Drag a box around points. Ctrl removes. ${TURNING}`,
};

/** Tie an input to the store's value of the same name. */
function bindInput(key) {
  const input = $(`#${key}`);
  const property = input.type === "checkbox" ? "checked" : "valueAsNumber";
  input.oninput = () => set({ [key]: input[property] });
  watch([key], () => (input[property] = store[key]));
}

function bindChoice(selector, key, choose = (value) => set({ [key]: value })) {
  const buttons = [...$(selector).children];
  for (const button of buttons) button.onclick = () => choose(button.value);
  watch([key], () => buttons.forEach((button) => (button.ariaPressed = button.value === store[key])));
}

function onSubmit(selector, action) {
  $(selector).onsubmit = (event) => {
    event.preventDefault();
    document.activeElement.blur();
    action($(`${selector} input`).value);
  };
}

function showLegend() {
  const colors = new Map([...store.items.values()].map((entry) => [entry.name, entry.classColor]));
  const names = [...colors.keys()].sort((a, b) => a.localeCompare(b)).concat(UNLABELLED);
  const toggled = (name) => new Set(names.filter((other) => store.hidden.has(other) !== (other === name)));
  const rows = names.map((name) => {
    const box = element("input", { type: "checkbox", checked: !store.hidden.has(name) });
    box.onchange = () => set({ hidden: toggled(name) });
    const only = element("button", { className: "link", ariaLabel: `Only ${name || "unlabelled"}` }, "only");
    only.onclick = () => set({ hidden: new Set(names.filter((other) => other !== name)) });
    const text = element("span", {}, name || "unlabelled");
    return element("li", {}, element("label", {}, box, swatch(colors.get(name) ?? GREY), text), only);
  });
  $("#legend").replaceChildren(...(store.labels ? rows : []));

  const [hidden, shown] = [true, false].map((state) => names.filter((name) => store.hidden.has(name) === state));
  const join = (some) => some.map((name) => name || "unlabelled").join(", ");
  const text = shown.length && shown.length < hidden.length ? `Only ${join(shown)} shown.` : `Hidden: ${join(hidden)}.`;
  $("#hidden-note").hidden = !store.alone && !hidden.length;
  $("#hidden-note span").textContent = store.alone ? "Only the selection is shown." : text;
}

function showTool() {
  const { tool, awaited, selection } = store;
  const situation = !selection ? "nothing" : selection.unlisted ? "unlisted" : "select";
  $("#hint").textContent = HINTS[awaited ?? (tool === "select" ? situation : tool)];
  $("#hint").className = awaited ? "ask" : "";
  $("#stroke-options").hidden = tool === "select";
  $("#radius-label").hidden = tool !== "brush";
  $("#scan").classList.toggle("drawing", tool !== "select" || awaited !== null);
  for (const button of $("#modes").children) button.disabled = !selection && button.value !== "new";
}

function showServer() {
  const { progress, failure, notes = [], undo, redo, unsaved, folder, canLoadModel, vocabulary } = store.server;
  const problem = failure || notes.join(" ");
  $("#banner").hidden = !progress && !problem;
  $("#banner p").textContent = progress ? `${progress[0]}…` : problem;
  $("#banner p").className = progress ? "" : failure ? "bad" : "warning";
  $("#banner progress").hidden = !progress;
  if (progress?.[1]) $("#banner progress").value = progress[1];
  else $("#banner progress").removeAttribute("value");
  $("#retry").hidden = !failure;
  Object.assign($("#undo"), { disabled: !undo, title: undo ? `Undo: ${undo}` : "" });
  Object.assign($("#redo"), { disabled: !redo, title: redo ? `Redo: ${redo}` : "" });
  Object.assign($("#save"), { disabled: !folder, textContent: unsaved ? "Save •" : "Save" });
  $("#save").title = "Edits are kept as you make them. This also writes labelled.ply, the tables and the preview.";
  $("#export").disabled = folder === undefined;
  $("#model").hidden = !canLoadModel;
  $("#classes").defaultValue = vocabulary?.join(", ") ?? "";
  $("#about").textContent = `Assumed: ${store.drawing.assumed}.` + (folder ? ` Edits are kept in ${folder}.` : "");
}

export function connectControls() {
  const { title, heights, low } = store.drawing;
  $("#title").textContent = title;
  document.title = `${title} · sceneseg`;
  Object.assign($("#cut"), { min: heights[0].toFixed(2), max: Math.max(heights[1], store.cut) + 0.02 });
  ["radius", "through", "protect", "tint", "cut", "names", "boxes", "rooms"].forEach(bindInput);
  bindChoice("#tools", "tool", setTool);
  bindChoice("#modes", "mode");
  bindChoice("#colorings", "coloring", (coloring) => set({ coloring, matches: [] }));
  onSubmit("#search", search);
  onSubmit("#vocabulary", (classes) => run("vocabulary", { classes }));
  $("#cut").onchange = () => set({ chosenCut: store.cut });
  $("#undo").onclick = undo;
  $("#redo").onclick = redo;
  $("#home").onclick = wholeRoom;
  $("#save").onclick = () => run("save");
  $("#load-model").onclick = () => run("model");
  $("#retry").onclick = () => run("retry");
  $("#help").onclick = () => $("#keys").showModal();
  $("#show-all").onclick = () => set({ hidden: new Set(), alone: false });
  watch(["labels", "hidden", "alone"], showLegend);
  watch(["tool", "awaited", "selection"], showTool);
  watch(["server"], showServer);
  watch(["cut"], () => ($("#cut-text").value = `${(store.cut - low[2]).toFixed(1)} m`));
  watch(["message"], () => Object.assign($("#message"), { textContent: store.message.text, className: store.message.tone }));
}
