// The pointer on the scan: turning, moving, clicks and strokes.

import { camera } from "./camera.js";
import { click, stroke, turnAbout } from "./commands.js";
import { store, watch } from "./store.js";

const SLIP = 4; // pixels that the pointer may move in a click
const CLOSING = 8; // pixels from a lasso's first or last corner within which a click closes it

/** The stroke that is being drawn, and where the pointer is. */
export const sketch = { corners: [], place: null, mode: null };
let drag = null;
let onChange = () => {};

const apart = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
const placeOf = (event) => [event.offsetX, event.offsetY];

function modeOf(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return "remove";
  return event.shiftKey ? "add" : null;
}

export function cancelStroke() {
  const hadCorners = sketch.corners.length > 0;
  sketch.corners = [];
  if (drag?.draws) drag = null;
  onChange();
  return hadCorners;
}

/** Send the stroke, and say whether there was one. */
export function finishStroke() {
  const { corners, mode } = sketch;
  const isBrush = store.tool === "brush";
  if (corners.length >= (isBrush ? 1 : 3)) stroke(corners, isBrush ? store.radius : 0, store.selection && mode);
  return cancelStroke();
}

function press(event) {
  const place = placeOf(event);
  const draws = event.button === 0 && store.tool !== "select";
  event.target.setPointerCapture(event.pointerId);
  document.activeElement.blur();
  drag = { start: place, last: place, button: event.button, draws, moved: false };
  if (!draws) return;
  const { corners } = sketch;
  const isNear = (corner) => apart(corner, place) < CLOSING;
  if (corners.length > 2 && (isNear(corners[0]) || isNear(corners.at(-1)))) return finishStroke();
  if (!corners.length) sketch.mode = modeOf(event);
  corners.push(place);
  onChange();
}

function move(event) {
  const place = (sketch.place = placeOf(event));
  if (drag && (drag.moved ||= apart(place, drag.start) > SLIP)) {
    const [dx, dy] = [place[0] - drag.last[0], place[1] - drag.last[1]];
    const [x, y] = drag.start;
    drag.last = place;
    if (!drag.draws) camera[event.shiftKey || drag.button === 1 ? "pan" : "turn"](dx, dy);
    else if (store.tool === "box") sketch.corners = [[x, y], [place[0], y], place, [x, place[1]]];
    else if (apart(place, sketch.corners.at(-1)) > 2) sketch.corners.push(place);
  }
  if (store.tool !== "select") onChange();
}

function release(event) {
  const ended = drag;
  drag = null;
  if (!ended) return;
  const isCorner = store.tool === "lasso" && (!ended.moved || sketch.corners[0] !== ended.start);
  if (ended.draws && !isCorner) finishStroke();
  if (!ended.draws && !ended.moved && ended.button === 0) click(ended.start, modeOf(event) ?? "select");
}

function scroll(event) {
  event.preventDefault();
  const pixels = event.deltaY * (event.deltaMode ? 30 : 1) * (event.ctrlKey ? 6 : 1); // a pinch comes with Ctrl
  camera.zoom(Math.exp(Math.max(Math.min(pixels, 300), -300) * 0.0015), placeOf(event));
}

/** `redraw` is called when the sketch changes. */
export function connectPointer(canvas, redraw) {
  onChange = redraw;
  canvas.onpointerdown = press;
  canvas.onpointermove = move;
  canvas.onpointerup = release;
  canvas.onpointercancel = cancelStroke;
  canvas.onpointerleave = () => {
    sketch.place = null;
    redraw();
  };
  canvas.oncontextmenu = (event) => event.preventDefault();
  canvas.ondblclick = (event) => store.tool === "select" && !modeOf(event) && turnAbout(placeOf(event));
  canvas.addEventListener("wheel", scroll, { passive: false });
  watch(["tool"], cancelStroke);
}
