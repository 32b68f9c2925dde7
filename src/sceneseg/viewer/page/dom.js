// Building elements. Text only ever becomes text nodes, never markup.

export const $ = (selector) => document.querySelector(selector);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** As `replaceChildren`, but children that stay are not touched, so the browser need not lay them out again. */
export function updateChildren(parent, children) {
  const wanted = new Set(children);
  for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
  let following = parent.firstChild;
  for (const child of children) {
    if (child === following) following = child.nextSibling;
    else parent.insertBefore(child, following);
  }
}

export function swatch(color) {
  const made = element("i", { className: "swatch" });
  made.style.background = `rgb(${color})`;
  return made;
}

export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
export const percent = (share) => `${Math.round(100 * share)}%`;
export const sides = (size) => size.map((side) => side.toFixed(2)).join(" × ");
