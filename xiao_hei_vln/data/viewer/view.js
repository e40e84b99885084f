// The 3D view: its camera, controls, drawing and pointer input.
import {applyCameraKey, constrainCamera, createOverviewCamera, createViewport, fitCamera, orbitView} from "camera";
import {createElement, getElement} from "dom";
import {projectPosition} from "geometry";
import {drawLabels} from "labels";
import {buildLayers, createMarkerLayerProps} from "layers";
import {pickObject} from "picking";
import {COLOR_MODES} from "point_colors";
import {rooms, scene} from "scene";
import {getSelectedNode, selectNode} from "selection";
import {getStoreyLimits, isOnSelectedStorey} from "storeys";

const MAX_BOX_COUNT = 400;
const MIN_BOX_RADIUS_PX = 3; // applies only if there are more than MAX_BOX_COUNT objects
const MAX_CLICK_MOVEMENT_PX = 8;

const element = getElement("view");
const controls = getElement("controls").elements;
let camera = createOverviewCamera(element);
let isOverview = true; // the overview is fitted again when the view is resized
let matchingObjects = []; // those that match the search
let objects = []; // those of them on the selected storey, largest first
let markerProps = null;
let labels = [];
let frameRequest = 0;

const renderer = new deck.Deck({
  parent: element,
  views: orbitView,
  viewState: camera,
  controller: {keyboard: false, doubleClickZoom: false},
  onViewStateChange: ({viewState}) => setCamera(viewState),
  onResize: () => (isOverview ? resetCamera() : requestFrame()),
  onAfterRender: () => {
    element.ariaBusy = frameRequest !== 0 || !renderer.props.layers.length;
  },
});

export const getViewport = () => createViewport(camera, element);
export const getCamera = () => camera;

const readOptions = () => ({
  colorMode: controls.colorMode.value,
  minHeight: getStoreyLimits().bottom,
  maxHeight: controls.maxHeight.value === controls.maxHeight.max ? 1e30 : controls.maxHeight.valueAsNumber,
  ...Object.fromEntries(["labels", "relations", "cutaway", "grid", "history"].map(name => [name, controls[name]?.checked])),
});

/** Return the objects to draw as boxes: all, or the `MAX_BOX_COUNT` largest that are in view. */
function selectBoxedObjects(viewport) {
  if (objects.length <= MAX_BOX_COUNT) return objects;
  const boxedObjects = [];
  for (const object of objects) {
    const {x, y, scale} = projectPosition(viewport, ...object.position);
    const isInView = x > 0 && y > 0 && x < viewport.width && y < viewport.height;
    if (isInView && object.radius * scale > MIN_BOX_RADIUS_PX) boxedObjects.push(object);
    if (boxedObjects.length === MAX_BOX_COUNT) break;
  }
  return boxedObjects;
}

function drawFrame() {
  frameRequest = 0;
  if (Math.abs(renderer.width - element.clientWidth) > 1) return; // `onResize` is yet to come
  const [viewport, options, selectedNode] = [getViewport(), readOptions(), getSelectedNode()];
  const boxedObjects = selectBoxedObjects(viewport);
  renderer.setProps({layers: buildLayers(boxedObjects, markerProps, selectedNode, options)});
  const labeledNodes = [selectedNode, ...(options.labels ? [...rooms.filter(isOnSelectedStorey), ...boxedObjects] : [])];
  labels = drawLabels(viewport, labeledNodes.filter(Boolean), selectedNode);
}

export function requestFrame() {
  element.ariaBusy = true;
  frameRequest ||= requestAnimationFrame(drawFrame);
}

function setCamera(newCamera) {
  [camera, isOverview] = [constrainCamera(newCamera), false];
  renderer.setProps({viewState: camera});
  requestFrame();
}

function resetCamera() {
  setCamera(createOverviewCamera(element));
  isOverview = true;
}

export function zoomToNode(node) {
  setCamera(fitCamera(camera, {...node, size: node.size.map(side => 1.5 * side + 0.6)}, element));
}

export function setVisibleObjects(visibleObjects) {
  matchingObjects = visibleObjects;
  objects = visibleObjects.filter(isOnSelectedStorey).toSorted((a, b) => b.radius - a.radius);
  markerProps = objects.length > MAX_BOX_COUNT ? createMarkerLayerProps(objects) : null;
  requestFrame();
}

function selectAtPointer(event) {
  const origin = element.getBoundingClientRect();
  const [x, y] = [event.x - origin.x, event.y - origin.y];
  const label = labels.find(({rectangle: {left, right, top, bottom}}) =>
    left <= x && x < right && top <= y && y < bottom);
  selectNode(label?.node ?? pickObject(getViewport(), {x, y}, objects, readOptions()));
}

// A click is one pointer that goes down and up without moving: a drag or a pinch selects nothing.
let pressEvent = null;
element.addEventListener("pointerdown", event => {
  pressEvent = event.isPrimary && event.button === 0 ? event : null;
});
element.addEventListener("pointermove", ({x, y}) => {
  if (pressEvent && Math.hypot(x - pressEvent.x, y - pressEvent.y) > MAX_CLICK_MOVEMENT_PX) pressEvent = null;
});
element.addEventListener("pointerup", event => {
  if (pressEvent) selectAtPointer(event);
  pressEvent = null;
});
element.addEventListener("contextmenu", event => event.preventDefault());

addEventListener("keydown", event => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented) return;
  if (event.target.closest("input:not([type=checkbox]), select, dialog")) return;
  const movedCamera = applyCameraKey(camera, event);
  if (movedCamera) setCamera(movedCamera);
  else if (event.key === "r" || event.key === "Home") resetCamera();
  else if (event.key === "f" && getSelectedNode()) zoomToNode(getSelectedNode());
  else return;
  event.preventDefault();
});

const {position: [, , centerHeight], size: [, , height]} = scene.bounds;
Object.assign(controls.maxHeight, {
  min: Math.floor(centerHeight - height / 2),
  max: Math.ceil(centerHeight + height / 2),
});
const resetClipHeight = () => (controls.maxHeight.value = getStoreyLimits().clipHeight ?? controls.maxHeight.max);
resetClipHeight();
controls.storey?.addEventListener("change", () => {
  resetClipHeight();
  setVisibleObjects(matchingObjects);
});
controls.colorMode.append(...Object.keys(COLOR_MODES).map(name => createElement("option", {}, name)));
getElement("controls").addEventListener("input", requestFrame);
getElement("options").addEventListener("toggle", requestFrame);
getElement("reset").addEventListener("click", resetCamera);
