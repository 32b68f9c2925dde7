// One pair of shaders draws both discs and triangles.

// What a slot's alpha in the palette, or a vertex's mark, says about it.
export const SHOWN = 1;
export const SELECTED = 2;
export const MATCHED = 4;
export const SURFACE = 8;
export const PALETTE_WIDTH = 1024;
export const COLORINGS = ["photo", "class", "object", "reviewed", "matches"];

export const VERTEX = `#version 300 es
layout(location = 0) in vec3 position;
layout(location = 1) in vec2 uv; // a disc's radius in metres
layout(location = 2) in vec4 photo; // its alpha is the shade
layout(location = 3) in uint code;
layout(location = 4) in uint mark;
uniform mat4 matrix;
uniform lowp sampler2D palette;
uniform float focal, widest, cut, strength;
uniform int coloring;
uniform bool discs, hasSelection, selectionOnly;
out vec4 color, tint;
out vec3 place;
out vec2 texel, kept; // whether it is shown, and whether also above the cut
const vec3 PINK = vec3(1.0, 0.2, 0.8); // the selection

void main() {
  int slot = int(code >> 1);
  vec4 entry = texelFetch(palette, ivec2(slot % ${PALETTE_WIDTH}, slot / ${PALETTE_WIDTH}), 0);
  uint own = uint(round(entry.a * 255.0)), flags = own | mark;
  bool selected = (flags & ${SELECTED}u) != 0u, surface = (own & ${SURFACE}u) != 0u;
  bool uncut = selected && (mark != 0u || !surface);
  bool shown = selectionOnly ? uncut : selected || (flags & ${SHOWN}u) != 0u;

  tint = vec4(entry.rgb, surface ? strength * strength * 0.6 : strength);
  if (coloring == 0) tint.a = 0.0;
  // Beside a selection, tints are fainter, and those that could be taken for its own are left out.
  if (hasSelection) tint.a *= 0.4 * smoothstep(0.35, 0.6, distance(tint.rgb, PINK));
  if (coloring == 3) tint = vec4((code & 1u) == 1u ? vec3(0.3, 0.8, 0.5) : vec3(0.95, 0.7, 0.3), strength);
  if (coloring == 4) tint = (flags & ${MATCHED}u) != 0u ? vec4(1.0, 0.7, 0.1, strength) : vec4(0.5, 0.5, 0.53, 0.45);
  if (selected) tint = vec4(PINK, coloring == 0 ? 0.25 : 0.2 + 0.5 * strength);

  color = photo;
  place = position;
  texel = vec2(uv.x, 1.0 - uv.y);
  kept = vec2(shown, uncut);
  gl_Position = matrix * vec4(position, 1.0);
  gl_PointSize = 2.0 * clamp(uv.x * focal / gl_Position.w, 0.71, widest);
  if (discs && !(shown && (uncut || position.z <= cut))) gl_Position = vec4(2.0, 2.0, 2.0, 1.0);
}`;

export const fragment = (discs) => `#version 300 es
precision highp float;
uniform sampler2D image;
uniform float cut;
uniform bool textured, selectionOnly;
in vec4 color, tint;
in vec3 place;
in vec2 texel, kept;
out vec4 result;

void main() {
#if ${Number(discs)}
  vec3 photo = color.rgb;
  float shade = color.a;
  if (length(gl_PointCoord - 0.5) > 0.5) discard;
#else
  vec3 normal = normalize(cross(dFdx(place), dFdy(place)));
  float shade = 0.62 + 0.38 * abs(dot(normal, vec3(0.3, 0.5, 0.81)));
  vec3 photo = textured ? texture(image, texel).rgb : color.rgb * mix(1.0, shade, color.a);
  if (kept.x < 0.5 || (kept.y < 0.5 && place.z > cut)) discard;
#endif
  // The selection is drawn again over everything, on every other pixel, so that it shows through what hides it.
  if (selectionOnly && ((int(gl_FragCoord.x) + int(gl_FragCoord.y)) & 1) == 1) discard;
  float brightness = 0.75 + 0.4 * dot(photo, vec3(0.3, 0.59, 0.11));
  result = vec4(mix(photo, tint.rgb * shade * brightness, tint.a), 1.0);
}`;
