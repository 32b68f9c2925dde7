// Loads the scan, connects the parts of the page, and draws whenever something has changed.

import { drawNames, drawOutlines, placeNamesSoon } from "./annotations.js";
import { ask } from "./api.js";
import { camera } from "./camera.js";
import { wholeRoom } from "./commands.js";
import { connectControls } from "./controls.js";
import { $ } from "./dom.js";
import { connectInspector } from "./inspector.js";
import { connectKeys } from "./keys.js";
import { connectList } from "./list.js";
import { connectPointer } from "./pointer.js";
import { Renderer } from "./renderer.js";
import { store, watch } from "./store.js";

const POLLING = 700; // milliseconds between looks at what other tabs and programs have done

/** A function that has `action` run before the next frame, once however often it is called. */
function perFrame(action) {
  let isDue = false;
  return () => {
    if (isDue) return;
    isDue = true;
    requestAnimationFrame(() => {
      isDue = false;
      action();
    });
  };
}

function fitCanvases() {
  const { clientWidth, clientHeight } = $("#stage");
  Object.assign(camera, { width: Math.max(clientWidth, 1), height: Math.max(clientHeight, 1) });
  for (const canvas of [$("#scan"), $("#lines")]) {
    Object.assign(canvas, { width: camera.width * devicePixelRatio, height: camera.height * devicePixelRatio });
  }
}

function connectDrawing(renderer) {
  const redraw = perFrame(() => {
    camera.advance();
    renderer.draw();
    drawOutlines();
    drawNames();
  });
  const redrawOutlines = perFrame(drawOutlines);
  camera.onMove = () => {
    redraw();
    placeNamesSoon();
  };
  new ResizeObserver(() => {
    fitCanvases();
    camera.onMove();
  }).observe($("#stage"));
  const styles = ["labels", "selection", "matches", "coloring", "hidden", "alone"];
  watch(["labels"], () => renderer.updateCodes());
  watch(["selection", "matches"], () => renderer.updateMarks());
  watch(styles, () => renderer.updatePalette());
  watch([...styles, "cut", "tint"], redraw);
  watch(["labels", "hidden", "alone", "cut", "names"], placeNamesSoon);
  watch(["boxes", "rooms", "mode", "radius"], redrawOutlines);
  watch(["names", "rooms", "tool"], drawNames);
  connectPointer($("#scan"), redrawOutlines);
  $("#scan").addEventListener("webglcontextlost", (event) => event.preventDefault());
  $("#scan").addEventListener("webglcontextrestored", () => location.reload());
  return redraw;
}

async function poll() {
  if (!document.hidden) await ask("state");
  setTimeout(poll, POLLING);
}

async function start() {
  const drawing = await (await fetch("drawing.json")).json();
  Object.assign(store, { drawing, cut: drawing.cut, codes: new Uint32Array(drawing.vertices), mode: "new" });
  const renderer = new Renderer($("#scan"), await (await fetch("drawing.bin")).arrayBuffer());
  camera.field = drawing.field;
  connectControls();
  connectList();
  connectInspector();
  connectKeys();
  fitCanvases();
  wholeRoom();
  camera.move(camera.flight?.to);
  const redraw = connectDrawing(renderer);
  poll();
  for (const [index] of drawing.batches.filter(([image]) => image >= 0)) {
    renderer.setImage(index, await createImageBitmap(await (await fetch(`textures/${index}`)).blob()));
    redraw();
  }
}

start().catch((error) => Object.assign($("#message"), { textContent: error.message, className: "bad" }));
