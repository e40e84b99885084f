// The searchable, sortable object list. Only the rows in view are in the DOM.
import {createElement, formatCssColor, getElement} from "dom";
import {clampValue} from "geometry";
import {objects} from "scene";
import {getSelectedNode, selectNode} from "selection";

const ROW_HEIGHT_PX = 28;
const collator = new Intl.Collator(undefined, {numeric: true});
const sortedLabels = [...new Set(objects.map(object => object.label))].sort(collator.compare);
const rankByLabel = new Map(sortedLabels.map((label, rank) => [label, rank]));
// `direction` is that of the first click: 1 for ascending.
const COLUMNS = [
  {title: "label", direction: 1, getKey: object => rankByLabel.get(object.label), format: object => object.label},
  {title: "id", direction: 1, getKey: object => object.id, format: object => String(object.id)},
  {title: "score", direction: -1, getKey: object => object.score, format: object => object.score.toFixed(2)},
  {title: "height", direction: -1, getKey: object => object.size[2], format: object => object.size[2].toFixed(2)},
];

const [list, rows, search] = ["list", "rows", "search"].map(getElement);
let [sortColumn, sortDirection] = [COLUMNS[0], 1];
let matches = [];

function createRow(object) {
  const row = createElement("div", {
    role: "row",
    ariaSelected: object === getSelectedNode(),
    title: object.label,
    style: `height: ${ROW_HEIGHT_PX}px; border-color: ${formatCssColor(object.tint)}`,
  }, ...COLUMNS.map(column => createElement("span", {role: "gridcell"}, column.format(object))));
  row.addEventListener("click", () => selectNode(object));
  return row;
}

function drawRows() {
  rows.style.height = `${matches.length * ROW_HEIGHT_PX}px`;
  const start = Math.floor(list.scrollTop / ROW_HEIGHT_PX);
  const end = start + Math.ceil(list.clientHeight / ROW_HEIGHT_PX) + 1;
  rows.style.paddingTop = `${start * ROW_HEIGHT_PX}px`;
  rows.replaceChildren(...matches.slice(start, end).map(createRow));
}

function sortMatches() {
  const {getKey} = sortColumn;
  matches.sort((a, b) => sortDirection * (getKey(a) - getKey(b)) || a.id - b.id);
  for (const {header} of COLUMNS) header.ariaSort = null;
  sortColumn.header.ariaSort = sortDirection > 0 ? "ascending" : "descending";
  list.scrollTop = 0;
  drawRows();
}

function isMatch(object, words) {
  object.searchText ??= [object.label, object.color, object.room?.label, ...(object.aliases ?? [])]
    .join(" ").toLowerCase();
  return words.every(word => object.searchText.includes(word) || word === String(object.id));
}

/** Call `listener` with the objects that match the search, now and after each change. */
export function observeSearch(listener) {
  const applySearch = () => {
    const words = search.value.toLowerCase().match(/\S+/g);
    matches = words ? objects.filter(object => isMatch(object, words)) : [...objects];
    getElement("match-count").textContent = words ? `${matches.length} of ${objects.length}` : "";
    sortMatches();
    listener(matches);
  };
  search.addEventListener("input", applySearch);
  applySearch();
}

/** Mark the row of `node` and scroll to it, clearing a search that excludes it. */
export function revealRow(node) {
  if (node && !node.members) {
    if (!matches.includes(node)) {
      search.value = "";
      search.dispatchEvent(new Event("input"));
    }
    const top = matches.indexOf(node) * ROW_HEIGHT_PX;
    list.scrollTop = clampValue(list.scrollTop, top + ROW_HEIGHT_PX - list.clientHeight, top);
  }
  drawRows();
}

for (const column of COLUMNS) {
  const button = createElement("button", {}, column.title);
  button.addEventListener("click", () => {
    [sortColumn, sortDirection] = [column, column === sortColumn ? -sortDirection : column.direction];
    sortMatches();
  });
  column.header = createElement("span", {role: "columnheader"}, button);
  getElement("columns").append(column.header);
}
list.addEventListener("scroll", drawRows);
list.addEventListener("keydown", event => {
  const step = {ArrowDown: 1, ArrowUp: -1}[event.key];
  if (!step) return;
  event.preventDefault();
  selectNode(matches[clampValue(matches.indexOf(getSelectedNode()) + step, 0, matches.length - 1)]);
});
new ResizeObserver(drawRows).observe(list);
