// Building elements. Text only ever becomes text nodes, never markup.

export const $ = (selector) => document.querySelector(selector);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function swatch(color) {
  const made = element("i", { className: "swatch" });
  made.style.background = `rgb(${color})`;
  return made;
}

export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
export const percent = (share) => `${Math.round(100 * share)}%`;
export const sides = (size) => size.map((side) => side.toFixed(2)).join(" × ");
