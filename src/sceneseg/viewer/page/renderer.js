// Draws the scan with WebGL 2.

import { camera } from "./camera.js";
import { COLORINGS, fragment, MATCHED, PALETTE_WIDTH, SELECTED, SHOWN, SURFACE, VERTEX } from "./shaders.js";
import { GREY, isHidden, isProposal, store } from "./store.js";

const STRIDE = 24; // bytes of a vertex, as in drawing.py
const WIDEST = 40; // pixels: the greatest radius of a disc, as in sight.py
const BACKGROUND = [0.086, 0.094, 0.114, 1];

export class Renderer {
  /** `content` holds the vertices, then the triangles. */
  constructor(canvas, content) {
    const gl = (this.gl = canvas.getContext("webgl2", { antialias: false, alpha: false }));
    if (!gl) throw new Error("This browser has no WebGL 2, which the viewer needs.");
    const { vertices, batches } = store.drawing;
    this.discs = batches.length === 0;
    this.program = this.#link(VERTEX, fragment(this.discs));
    this.images = new Map();
    this.palette = gl.createTexture();
    this.marks = new Uint8Array(vertices);
    this.marked = []; // pairs of a proposal's vertices and their mark

    this.#fill(gl.createBuffer(), new Uint8Array(content, 0, vertices * STRIDE));
    gl.vertexAttribPointer(0, 3, gl.FLOAT, false, STRIDE, 0);
    gl.vertexAttribPointer(1, 2, gl.FLOAT, false, STRIDE, 12);
    gl.vertexAttribPointer(2, 4, gl.UNSIGNED_BYTE, true, STRIDE, 20);
    this.#fill((this.codeBuffer = gl.createBuffer()), store.codes);
    gl.vertexAttribIPointer(3, 1, gl.UNSIGNED_INT, 0, 0);
    this.#fill((this.markBuffer = gl.createBuffer()), this.marks);
    gl.vertexAttribIPointer(4, 1, gl.UNSIGNED_BYTE, 0, 0);
    for (let location = 0; location < 5; location++) gl.enableVertexAttribArray(location);
    this.#fill(gl.createBuffer(), new Uint8Array(content, vertices * STRIDE), gl.ELEMENT_ARRAY_BUFFER);
    gl.enable(gl.DEPTH_TEST);
    gl.clearColor(...BACKGROUND);
  }

  #link(vertexSource, fragmentSource) {
    const { gl } = this;
    const program = gl.createProgram();
    for (const [kind, source] of [[gl.VERTEX_SHADER, vertexSource], [gl.FRAGMENT_SHADER, fragmentSource]]) {
      const shader = gl.createShader(kind);
      gl.shaderSource(shader, source);
      gl.compileShader(shader);
      gl.attachShader(program, shader);
    }
    gl.linkProgram(program);
    if (!gl.getProgramParameter(program, gl.LINK_STATUS)) throw new Error(gl.getProgramInfoLog(program));
    gl.useProgram(program);
    return program;
  }

  #fill(buffer, values, target = this.gl.ARRAY_BUFFER) {
    this.gl.bindBuffer(target, buffer);
    this.gl.bufferData(target, values, this.gl.STATIC_DRAW);
  }

  #bind(unit, texture) {
    this.gl.activeTexture(this.gl.TEXTURE0 + unit);
    this.gl.bindTexture(this.gl.TEXTURE_2D, texture);
  }

  setImage(index, bitmap) {
    const { gl } = this;
    this.images.set(index, gl.createTexture());
    this.#bind(1, this.images.get(index));
    gl.texImage2D(gl.TEXTURE_2D, 0, gl.RGBA, gl.RGBA, gl.UNSIGNED_BYTE, bitmap);
    gl.generateMipmap(gl.TEXTURE_2D);
    gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MIN_FILTER, gl.LINEAR_MIPMAP_LINEAR);
    gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MAX_LEVEL, 2); // coarser levels mix the pieces of an atlas
  }

  /** Send the stretch of `values` that holds some rising `vertices` to its buffer. */
  #refill(buffer, values, vertices) {
    if (!vertices.length) return;
    const stretch = values.subarray(vertices[0], vertices.at(-1) + 1);
    this.gl.bindBuffer(this.gl.ARRAY_BUFFER, buffer);
    this.gl.bufferSubData(this.gl.ARRAY_BUFFER, stretch.byteOffset, stretch);
  }

  updateCodes() {
    this.#refill(this.codeBuffer, store.codes, store.changed ?? [0, store.codes.length - 1]);
  }

  /** Mark the vertices of the proposals that are selected or found. */
  updateMarks() {
    const cleared = this.marked.map(([vertices]) => [vertices, 0]);
    const found = store.matches.map((match) => [match.vertices, MATCHED]);
    this.marked = [...found, [store.selection?.vertices, SELECTED]].filter(([vertices]) => vertices);
    for (const [vertices, mark] of [...cleared, ...this.marked]) {
      for (const vertex of vertices) this.marks[vertex] = mark;
      this.#refill(this.markBuffer, this.marks, vertices);
    }
  }

  /** Each slot's colour and flags. */
  updatePalette() {
    const { gl } = this;
    const height = Math.ceil((store.labels?.slots ?? 1) / PALETTE_WIDTH);
    const palette = new Uint8Array(4 * PALETTE_WIDTH * height);
    const matched = new Set(store.matches.filter((match) => !isProposal(match)).map((match) => match.id));
    palette.set([...GREY, SURFACE | (isHidden(null) ? 0 : SHOWN)]);
    for (const entry of store.items.values()) {
      const flags = SHOWN * !isHidden(entry) + SELECTED * (entry.id === store.selection?.id)
        + MATCHED * matched.has(entry.id) + SURFACE * (entry.id < 0);
      palette.set([...(store.coloring === "object" ? entry.objectColor : entry.classColor), flags], 4 * entry.slot);
    }
    this.#bind(0, this.palette);
    gl.texImage2D(gl.TEXTURE_2D, 0, gl.RGBA, PALETTE_WIDTH, height, 0, gl.RGBA, gl.UNSIGNED_BYTE, palette);
    gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MIN_FILTER, gl.NEAREST);
  }

  draw() {
    const { gl } = this;
    const ratio = gl.drawingBufferHeight / camera.height;
    const at = (name) => gl.getUniformLocation(this.program, name);
    const coloring = !store.labels ? "photo" : store.matches.length ? "matches" : store.coloring;
    gl.viewport(0, 0, gl.drawingBufferWidth, gl.drawingBufferHeight);
    gl.uniformMatrix4fv(at("matrix"), false, camera.matrix);
    const reals = { focal: camera.focal * ratio, widest: WIDEST * ratio, cut: store.cut, strength: store.tint };
    for (const [name, value] of Object.entries(reals)) gl.uniform1f(at(name), value);
    const wholes = { palette: 0, image: 1, discs: this.discs, coloring: COLORINGS.indexOf(coloring) };
    for (const [name, value] of Object.entries(wholes)) gl.uniform1i(at(name), value);
    gl.uniform1i(at("hasSelection"), store.selection !== null);
    gl.clear(gl.COLOR_BUFFER_BIT);
    for (const selectionOnly of store.selection?.id >= -1 ? [false, true] : [false]) {
      gl.clear(gl.DEPTH_BUFFER_BIT);
      gl.uniform1i(at("selectionOnly"), selectionOnly);
      if (this.discs) gl.drawArrays(gl.POINTS, 0, store.drawing.vertices);
      let start = 0;
      for (const [image, length] of store.drawing.batches) {
        this.#bind(1, this.images.get(image) ?? this.palette);
        gl.uniform1i(at("textured"), this.images.has(image));
        gl.drawElements(gl.TRIANGLES, 3 * length, gl.UNSIGNED_INT, 12 * start);
        start += length;
      }
    }
  }
}
