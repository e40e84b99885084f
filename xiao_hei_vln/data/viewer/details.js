// The details pane: the crops, geometry, evidence and relations of the selection.
import {createElement, formatPercent, getElement} from "dom";
import {createEventList, findEvents, formatStamp} from "history";
import {findRelations, formatName, rooms, scene} from "scene";
import {formatLink} from "selection";

const MAX_LINK_COUNT = 100; // in one row
// `above` and `below` are stored in both directions, so they need no inverse.
const INVERSE_PREDICATES = {on: "holds", in: "contains", "hanging on": "carries", near: "near"};

const formatNumbers = (values, separator) => values.map(value => value.toFixed(2)).join(separator);

function formatFractions(fractionByLabel = {}) {
  return Object.entries(fractionByLabel).sort((a, b) => b[1] - a[1])
    .map(([label, fraction]) => `${label} ${formatPercent(fraction)}`).join(", ");
}

function createLinks(nodes) {
  const links = nodes.slice(0, MAX_LINK_COUNT)
    .map(node => createElement("a", {href: formatLink(node)}, formatName(node)));
  if (nodes.length > links.length) links.push(`and ${nodes.length - links.length} more`);
  return links.length > 0 && createElement("span", {className: "links"}, ...links);
}

/** Return a heading and a list of the [term, value] `rows` that have a value. */
function createSection(title, rows) {
  const items = rows.filter(([, value]) => value)
    .flatMap(([term, value]) => [createElement("dt", {}, term), createElement("dd", {}, value)]);
  return items.length ? [createElement("h3", {}, title), createElement("dl", {}, ...items)] : [];
}

/** Return a heading and the events of `node`, or of the whole graph if it is undefined. */
function createHistorySection(node) {
  const events = findEvents(node);
  return events.length ? [createElement("h3", {}, "History"), createEventList(events)] : [];
}

function createCrop(src, alt) {
  const button = createElement("button", {className: "crop", title: "Enlarge"}, createElement("img", {src, alt}));
  button.addEventListener("click", () => {
    getElement("enlarged").replaceChildren(createElement("img", {src, alt}));
    getElement("enlarged").showModal();
  });
  return button;
}

function listEvidence(object) {
  const sides = new Set(object.bearings?.map(bearing => Math.round((bearing / Math.PI) * 4) & 7));
  return [
    ["score", object.score.toFixed(2)],
    ["viewpoints", object.views && `${object.views}, on ${sides.size} of 8 sides`],
    ["nearest", object.nearest_range && `${object.nearest_range} m`],
    ["missed in", object.missed && `${object.missed} with a clear view`],
    ["located by", object.placed_by],
    ["classifier", formatFractions(object.names)],
    ["detector", formatFractions(object.votes)],
  ];
}

function listRelations(node) {
  const nodesByPredicate = {};
  for (const [subject, predicate, object] of findRelations((a, _, b) => a === node || b === node)) {
    const term = subject === node ? predicate : INVERSE_PREDICATES[predicate];
    if (term) (nodesByPredicate[term] ??= new Set()).add(subject === node ? object : subject);
  }
  return Object.entries(nodesByPredicate).map(([term, nodes]) => [term, createLinks([...nodes])]);
}

/** Show the details of `node`, or the help text if it is undefined. */
export function drawDetails(node) {
  document.body.classList.toggle("has-selection", Boolean(node));
  if (!node) return;
  getElement("name").textContent = formatName(node);
  getElement("properties").replaceChildren(
    ...(node.crops ?? []).map((src, index) => createCrop(src, `View ${index + 1} of ${formatName(node)}`)),
    ...createSection("Properties", [
      ["also called", node.aliases?.join(", ")],
      ["colour", node.color],
      ["room", node.room && createLinks([node.room])],
      ["storey", scene.storeys.length > 0 && String(node.storey ?? 0)],
      ["centre", formatNumbers(node.center, ", ")],
      ["size", `${formatNumbers(node.size, " × ")} m`],
      ["approach", node.approach && formatNumbers(node.approach, ", ")],
      ["first seen", node.first_seen && formatStamp(node.first_seen)],
      ["last seen", node.last_seen && formatStamp(node.last_seen)],
      ["objects", node.members && createLinks(node.members)],
    ]),
    ...createHistorySection(node),
    ...createSection("Relations", listRelations(node)),
    ...(node.members ? [] : createSection("Evidence", listEvidence(node))),
  );
  getElement("details").scrollTop = 0;
}

getElement("rooms").append(createLinks(rooms) || "");
getElement("help").append(...createHistorySection(undefined));
getElement("enlarged").addEventListener("click", () => getElement("enlarged").close());
