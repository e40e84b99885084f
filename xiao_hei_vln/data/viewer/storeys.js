// The storey that the controls select.
import {getElement} from "dom";
import {scene} from "scene";

const FLOOR_MARGIN_M = 0.3; // a storey starts this far under its floor
const CLIP_HEIGHT_M = 2.1; // above the floor, which is under a ceiling

const control = getElement("controls").elements.storey;
const getSelectedStorey = () => scene.storeys.find(storey => String(storey.id) === control?.value);

/** Return true if the object or room `node` is on the selected storey, or none is selected. */
export function isOnSelectedStorey(node) {
  return (getSelectedStorey()?.id ?? node.storey ?? 0) === (node.storey ?? 0);
}

/** Return the `bottom`, `top` and `clipHeight` of the selected storey, relative to the origin. */
export function getStoreyLimits() {
  const storey = getSelectedStorey();
  if (!storey) return {bottom: -1e30, top: 1e30, clipHeight: scene.ceilingHeight};
  const higherFloors = scene.storeys.map(other => other.floor_height).filter(height => height > storey.floor_height);
  const floor = storey.floor_height - scene.origin[2];
  const top = Math.min(1e30, ...higherFloors) - scene.origin[2] - FLOOR_MARGIN_M;
  return {bottom: floor - FLOOR_MARGIN_M, top, clipHeight: Math.min(floor + CLIP_HEIGHT_M, top)};
}

/** Select the storey of `node` if another one is selected. */
export function revealStorey(node) {
  if (!node || isOnSelectedStorey(node)) return;
  control.value = node.storey ?? 0;
  control.dispatchEvent(new Event("change"));
}
