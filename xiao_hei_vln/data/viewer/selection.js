// The selection is stored in the URL's fragment, so Back, Forward, reload and links all work.
import {nodeById, scene} from "scene";

const listeners = [];
const notifyListeners = () => listeners.forEach(listener => listener(getSelectedNode()));

/** Return the selected object or room, or undefined. A merged id gives the surviving object. */
export function getSelectedNode() {
  const id = location.hash.match(/^#id=(-?\d+)$/)?.[1];
  return nodeById.get(Number(id)) ?? nodeById.get(scene.merged[id]);
}

export const formatLink = node => (node ? `#id=${node.id}` : "#");

/** Select `node`, or nothing if it is undefined, as a new history entry. */
export function selectNode(node) {
  if (node === getSelectedNode()) return;
  history.pushState(null, "", formatLink(node));
  notifyListeners();
}

/** Call `listener` with the selected node now and after each change. */
export function observeSelection(listener) {
  listeners.push(listener);
  listener(getSelectedNode());
}

addEventListener("hashchange", notifyListeners);
