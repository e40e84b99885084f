// DOM and text helpers. Users' text only ever becomes text nodes.

export const getElement = id => document.getElementById(id);
export const formatCssColor = color => `rgb(${color.join(",")})`;
export const formatPercent = fraction => `${Math.round(100 * fraction)}%`;

/** Return a new `tag` element with the DOM `properties` and `children` (nodes or strings). */
export function createElement(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** Return a `span` filled with the CSS `background`. */
export function createSwatch(background, className = "swatch") {
  return createElement("span", {className, style: `background: ${background}`});
}
