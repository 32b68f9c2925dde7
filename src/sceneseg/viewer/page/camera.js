// A camera that turns about a target, with z up. It matches `page_camera` in sight.py.

const NEAR = 0.05;
const STEEPEST = 1.56; // radians
const FLIGHT = 280; // milliseconds

export const plus = (a, b, times = 1) => a.map((value, axis) => value + times * b[axis]);
const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export const camera = {
  target: [0, 0, 0],
  distance: 5,
  yaw: -1.25,
  pitch: 1,
  field: 1,
  width: 1,
  height: 1,
  flight: null,
  onMove: () => {},

  /** Unit vectors: right, up, and from the target to the eye. */
  get axes() {
    const [cy, sy, cp, sp] = [Math.cos(this.yaw), Math.sin(this.yaw), Math.cos(this.pitch), Math.sin(this.pitch)];
    return [[-sy, cy, 0], [-sp * cy, -sp * sy, cp], [cp * cy, cp * sy, sp]];
  },

  get eye() {
    return plus(this.target, this.axes[2], this.distance);
  },

  /** Pixels for each metre, one metre away. */
  get focal() {
    return this.height / 2 / Math.tan(this.field / 2);
  },

  /** From metres to clip space, column by column. The far plane is at infinity. */
  get matrix() {
    const [right, up, back] = this.axes;
    const eye = this.eye;
    const row = (axis, scale, shift = 0) => [...axis, -dot(axis, eye)].map((v, k) => v * scale + (k === 3) * shift);
    const rows = [
      row(right, (2 * this.focal) / this.width),
      row(up, (2 * this.focal) / this.height),
      row(back, -1, -2 * NEAR),
      row(back, -1),
    ];
    return [0, 1, 2, 3].flatMap((column) => rows.map((values) => values[column]));
  },

  /** A point as [right, up, depth] from the eye. */
  local(point) {
    const [right, up, back] = this.axes;
    const offset = plus(point, this.eye, -1);
    return [dot(offset, right), dot(offset, up), -dot(offset, back)];
  },

  pixel([x, y, depth]) {
    return [this.width / 2 + (this.focal * x) / depth, this.height / 2 - (this.focal * y) / depth];
  },

  /** A point's place on the canvas; null if it is behind the eye. */
  project(point) {
    const local = this.local(point);
    return local[2] > NEAR ? this.pixel(local) : null;
  },

  /** The places of the ends of the part of a line that is before the eye; null if there is none. */
  projectLine(start, end) {
    const [near, far] = [this.local(start), this.local(end)].sort((a, b) => a[2] - b[2]);
    if (far[2] <= NEAR) return null;
    const share = near[2] < NEAR ? (NEAR - near[2]) / (far[2] - near[2]) : 0;
    return [this.pixel(plus(near, plus(far, near, -1), share)), this.pixel(far)];
  },

  move(pose) {
    Object.assign(this, pose, { flight: null });
    this.onMove();
  },

  turn(dx, dy) {
    this.move({ yaw: this.yaw - dx * 0.006, pitch: clamp(this.pitch + dy * 0.006, -STEEPEST, STEEPEST) });
  },

  /** The target, moved so many pixels right and down. */
  shifted(dx, dy) {
    const [right, up] = this.axes;
    const metres = this.distance / this.focal;
    return plus(plus(this.target, right, dx * metres), up, -dy * metres);
  },

  pan(dx, dy) {
    this.move({ target: this.shifted(-dx, -dy) });
  },

  /** Zoom, keeping what is at a place where it is. */
  zoom(factor, [x, y]) {
    const distance = clamp(this.distance * factor, 0.15, 1e5);
    const share = 1 - distance / this.distance;
    this.move({ target: this.shifted((x - this.width / 2) * share, (y - this.height / 2) * share), distance });
  },

  flyTo(eye, target) {
    const [x, y, z] = plus(eye, target, -1);
    const turn = Math.atan2(y, x) - this.yaw;
    const yaw = this.yaw + Math.atan2(Math.sin(turn), Math.cos(turn));
    const pitch = clamp(Math.atan2(z, Math.hypot(x, y)), -STEEPEST, STEEPEST);
    const to = { target, yaw, pitch, distance: Math.hypot(x, y, z) };
    if (matchMedia("(prefers-reduced-motion: reduce)").matches) return this.move(to);
    this.flight = { from: { ...this }, to, start: performance.now() };
    this.onMove();
  },

  /** Take the flight under way to where it should be by now. */
  advance() {
    if (!this.flight) return;
    const { from, to, start } = this.flight;
    const time = Math.min((performance.now() - start) / FLIGHT, 1);
    const share = time * time * (3 - 2 * time);
    for (const key of ["yaw", "pitch", "distance"]) this[key] = from[key] + share * (to[key] - from[key]);
    this.target = plus(from.target, plus(to.target, from.target, -1), share);
    if (time === 1) this.flight = null;
    this.onMove();
  },

  /** The eye and target from which a box fills the canvas, seen from above its longer side. */
  overview(low, high) {
    const target = plus(low, plus(high, low, -1), 0.5);
    const isLongAsCanvas = high[0] - low[0] > high[1] - low[1] === this.width > this.height;
    const pose = Object.create(this);
    Object.assign(pose, { target, distance: 0, yaw: isLongAsCanvas ? -1.42 : 0.15, pitch: 1.05 });
    const needs = [0, 1, 2, 3, 4, 5, 6, 7].map((corner) => {
      const [x, y, depth] = pose.local([0, 1, 2].map((axis) => ((corner >> axis) & 1 ? high : low)[axis]));
      return 2.05 * this.focal * Math.max(Math.abs(x) / this.width, Math.abs(y) / this.height) - depth;
    });
    pose.distance = Math.max(...needs, 0.2);
    return [pose.eye, target];
  },
};
