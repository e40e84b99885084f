// Places object and room labels over the view so that none overlap.
import {createElement, formatCssColor, getElement} from "dom";
import {clampValue, projectPosition} from "geometry";
import {findRelations, scene} from "scene";

const LABEL_HEIGHT_PX = 18;
const LABEL_PADDING_PX = 14;
const MAX_LABEL_WIDTH_PX = 180;
const AREA_PER_LABEL_PX2 = 14000; // limits how much of the view the labels cover
// Offsets from the anchor, in label widths and heights, in order of preference.
const OFFSETS = [0, -1, 1, -2].flatMap(row => [0, 0.5, -0.5].map(column => [column, row]));

const container = getElement("labels");
const textContext = createElement("canvas", {}).getContext("2d");
textContext.font = "12px system-ui, sans-serif";

const isOverlapping = (a, b) =>
  a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;

// These are labeled at the bottom, where the label does not cover the objects that they hold.
const supports = new Set(
  findRelations((_, predicate) => predicate === "on" || predicate === "in").map(relation => relation[2]));

function projectAnchor(viewport, node) {
  const [x, y, z] = node.position;
  const side = node.members || supports.has(node) ? -1 : 1;
  const anchor = projectPosition(viewport, x, y, z + (side * node.size[2]) / 2);
  return {...anchor, y: anchor.y - (side > 0 ? LABEL_HEIGHT_PX : 0)};
}

function formatLabel(node) {
  return scene.classes.length ? `${node.label} ${node.size[2].toFixed(1)} m` : node.label;
}

/** Label `nodes` in order of priority, skipping those with no free space. Return the labels. */
export function drawLabels(viewport, nodes, selectedNode) {
  const origin = container.getBoundingClientRect();
  const occupied = [...document.querySelectorAll(".overlay")].map(element => {
    const {x, y, width, height} = element.getBoundingClientRect();
    return new DOMRect(x - origin.x, y - origin.y, width, height);
  });
  const maxCount = (viewport.width * viewport.height) / AREA_PER_LABEL_PX2;
  const labels = [];
  for (const node of new Set(nodes)) {
    if (labels.length >= maxCount) break;
    const {x, y, scale} = projectAnchor(viewport, node);
    if (scale < 0 || x < 0 || y < -LABEL_HEIGHT_PX || x > viewport.width || y > viewport.height) continue;
    const text = formatLabel(node);
    const width = Math.min(textContext.measureText(text).width + LABEL_PADDING_PX, MAX_LABEL_WIDTH_PX);
    const rectangle = OFFSETS.map(([column, row]) => new DOMRect(
      clampValue(Math.round(x + (column - 0.5) * width), 0, viewport.width - width),
      clampValue(Math.round(y) + row * LABEL_HEIGHT_PX, 0, viewport.height - LABEL_HEIGHT_PX),
      width,
      LABEL_HEIGHT_PX,
    )).find(candidate => !occupied.some(other => isOverlapping(candidate, other)));
    if (!rectangle) continue;
    occupied.push(rectangle);
    labels.push({node, text, rectangle});
  }
  container.replaceChildren(...labels.map(({node, text, rectangle}) => createElement("span", {
    className: node === selectedNode ? "selected" : node.members ? "room" : "",
    style: `left: ${rectangle.x}px; top: ${rectangle.y}px; width: ${rectangle.width}px;
      border-color: ${formatCssColor(node.tint)}`,
  }, text)));
  return labels;
}
