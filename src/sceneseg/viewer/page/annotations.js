// What is drawn over the scan: boxes, rooms, names and the stroke.

import { ask, view } from "./api.js";
import { camera, plus } from "./camera.js";
import { $, element } from "./dom.js";
import { sketch } from "./pointer.js";
import { entryOf, isHidden, isSame, store, titleOf } from "./store.js";

const SETTLING = 150; // milliseconds after the last change, at which the names are placed anew
const SMALLEST = 90; // pixels of an object that must be seen for it to be named
const MOST_NAMES = 60;
const STROKE_COLORS = { add: "#5fd38d", new: "#5fd38d", remove: "#ff7b72", keep: "#7aa7ff", split: "#f2c14e" };
const CORNERS = [0, 1, 2, 3, 4, 5, 6, 7];
const EDGES = CORNERS.flatMap((from) => [1, 2, 4].filter((bit) => !(from & bit)).map((bit) => [from, from | bit]));

let tags = []; // the objects in sight, largest first
let timer;

function cornersOf({ center, size, axes }) {
  const along = (corner) => (point, axis, k) => plus(point, axis, (((corner >> k) & 1) - 0.5) * size[k]);
  return CORNERS.map((corner) => axes.reduce(along(corner), center));
}

function drawLines(pen, lines, color, width) {
  pen.beginPath();
  for (const ends of lines.map((line) => camera.projectLine(...line)).filter(Boolean)) {
    pen.moveTo(...ends[0]);
    pen.lineTo(...ends[1]);
  }
  Object.assign(pen, { strokeStyle: color, lineWidth: width });
  pen.stroke();
}

function drawBox(pen, entry, color, width) {
  const corners = cornersOf(entry);
  drawLines(pen, EDGES.map((edge) => edge.map((corner) => corners[corner])), color, width);
}

const loop = (outline) => outline.map((corner, index) => [outline.at(index - 1), corner]);
const belowCut = (parts) => (store.rooms && parts ? parts.filter((part) => part.outline[0][2] < store.cut) : []);

function drawSketch(pen) {
  const { corners, place } = sketch;
  const color = STROKE_COLORS[(corners.length && store.selection && sketch.mode) || store.mode];
  const isBrush = store.tool === "brush";
  pen.beginPath();
  for (const corner of corners) pen.lineTo(...corner);
  if (corners.length) pen.lineTo(...(store.tool === "lasso" && place ? place : corners.at(-1)));
  if (!isBrush) pen.closePath();
  Object.assign(pen, { strokeStyle: isBrush ? `${color}77` : color, fillStyle: `${color}33` });
  pen.lineWidth = isBrush ? 2 * store.radius : 1.5;
  pen.stroke();
  if (!isBrush) return pen.fill("evenodd");
  if (!place) return;
  pen.beginPath();
  pen.arc(...place, store.radius, 0, 2 * Math.PI);
  Object.assign(pen, { strokeStyle: color, lineWidth: 1.5 });
  pen.stroke();
}

export function drawOutlines() {
  const pen = $("#lines").getContext("2d");
  pen.reset();
  pen.scale(pen.canvas.width / camera.width, pen.canvas.height / camera.height);
  Object.assign(pen, { lineCap: "round", lineJoin: "round" });
  for (const room of belowCut(store.labels?.rooms)) drawLines(pen, loop(room.outline), "#7aa7ff", 2);
  for (const opening of belowCut(store.labels?.openings)) drawLines(pen, loop(opening.outline), "#f2c14e", 2);
  for (const entry of store.boxes ? store.items.values() : []) {
    const isBelowCut = entry.center[2] - entry.size[2] / 2 < store.cut;
    if (entry.id >= 0 && isBelowCut && !isHidden(entry)) drawBox(pen, entry, `rgb(${entry.classColor})`, 1);
  }
  const selected = entryOf(store.selection);
  if (selected?.id >= -1 && !selected.unlisted) drawBox(pen, selected, "#ff5fd2aa", 1);
  if (store.tool !== "select") drawSketch(pen);
}

/** The place over the top of an object's box, where its name hides none of it. */
function placeAbove(entry) {
  const center = camera.project(entry.center);
  const tops = cornersOf(entry).map((corner) => camera.project(corner)?.[1] ?? 0);
  return center && center[1] > 0 ? [center[0], Math.max(Math.min(...tops) - 12, 10)] : null;
}

/** Each name that could be written: its text, place and kind, the most important first. */
function candidates() {
  const found = [];
  const selected = entryOf(store.selection);
  if (selected?.id >= -1 && !selected.unlisted) {
    found.push([titleOf(selected), placeAbove(selected), "selected"]);
  }
  const add = (text, point, kind = "") => found.push([text, camera.project(point), kind]);
  for (const room of belowCut(store.labels?.rooms)) add(`${room.name} · ${room.area} m²`, room.center, "room");
  for (const { kind, width, outline } of belowCut(store.labels?.openings)) {
    add(`${kind} ${width.toFixed(2)} m`, plus(outline[2], plus(outline[3], outline[2], -1), 0.5), "opening");
  }
  for (const { id, at, area } of store.names && store.tool === "select" ? tags : []) {
    const entry = store.items.get(id);
    if (entry && area >= SMALLEST && !isHidden(entry) && !isSame(entry, store.selection)) add(entry.name, at);
  }
  return found;
}

/** Write the names, leaving out any that would cover a more important one. */
export function drawNames() {
  const taken = [];
  const spans = [];
  for (const [text, place, className] of candidates()) {
    if (!place || spans.length === MOST_NAMES) continue;
    const width = Math.min(6.4 * text.length + 10, 170);
    const [x, y] = place;
    if (x < 0 || y < 0 || x > camera.width || y > camera.height) continue;
    if (taken.some((other) => 2 * Math.abs(other.x - x) < other.width + width && Math.abs(other.y - y) < 17)) continue;
    taken.push({ x, y, width });
    const span = element("span", { className }, text);
    Object.assign(span.style, { left: `${Math.round(x)}px`, top: `${Math.round(y)}px`, translate: "-50% -50%" });
    spans.push(span);
  }
  $("#tags").replaceChildren(...spans);
}

/** Once things are still, ask which objects are in sight. */
export function placeNamesSoon() {
  clearTimeout(timer);
  if (!store.labels || !store.names) return;
  timer = setTimeout(async () => {
    tags = (await ask("tags", { view: view() })).tags ?? [];
    drawNames();
  }, SETTLING);
}
