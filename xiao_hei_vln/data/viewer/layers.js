// Builds the deck.gl layers and the legend.
import {createElement, createSwatch, formatCssColor, getElement} from "dom";
import {BOX_EDGES, FOOTPRINT_INDICES, computeCorners, rotateAboutZ} from "geometry";
import {createEventLines, findEvents} from "history";
import {COLOR_MODES, getPointColors} from "point_colors";
import {PointLayer} from "point_layer";
import {findRelations, points, rooms, scene} from "scene";
import {getStoreyLimits, isOnSelectedStorey} from "storeys";

const SELECTION_COLOR = [255, 255, 255];
const TRAJECTORY_COLOR = [255, 150, 40];
const PLANNED_PATH_COLOR = [215, 120, 255];
const APPROACH_COLOR = [60, 230, 230];
const OVERLAY_HEIGHT_M = 0.1; // above the floor, so that its points do not hide an overlay
const CONTACT_PREDICATES = new Set(["on", "in", "hanging on"]);
const MAX_RELATION_LINE_COUNT = 2000;

const gridImage = scene.grid && createElement("img", {src: scene.grid.image});
await gridImage?.decode();

/** Return the line segments that join `positions`. `name` is their legend entry, if any. */
function joinPositions(positions, color, width, name) {
  return positions.slice(1).map((end, index) => ({start: positions[index], end, color, width, name}));
}

function createBoxLines(box, color, width) {
  const corners = computeCorners(box);
  return BOX_EDGES.flatMap(edge => joinPositions(edge.map(index => corners[index]), color, width));
}

function computeFootprint(box) {
  const corners = computeCorners(box);
  return FOOTPRINT_INDICES.map(index => corners[index].with(2, corners[index][2] + OVERLAY_HEIGHT_M));
}

/** Return the lines of the selection's relations or, with no selection, of those of contact. */
function createRelationLines(boxedObjects, selectedNode) {
  const boxedSet = new Set(boxedObjects);
  const relations = findRelations((subject, predicate, object) => (selectedNode
    ? subject === selectedNode || object === selectedNode
    : CONTACT_PREDICATES.has(predicate) && boxedSet.has(subject) && boxedSet.has(object)));
  return relations
    .filter(([, predicate]) => predicate in scene.relationColors)
    .slice(0, MAX_RELATION_LINE_COUNT)
    .flatMap(([subject, predicate, object]) =>
      joinPositions([subject.position, object.position], scene.relationColors[predicate], 2, predicate));
}

/** Return an arrow on the floor at the approach pose of `object`. */
function createApproachLines(object) {
  const [x, y, yaw] = object.approach;
  const z = computeFootprint(object.room ?? scene.bounds)[0][2];
  const outline = [[0.2, 0], [-0.15, 0.13], [-0.07, 0], [-0.15, -0.13], [0.2, 0]].map(vertex => {
    const [dx, dy] = rotateAboutZ(vertex, yaw);
    return [x + dx - scene.origin[0], y + dy - scene.origin[1], z];
  });
  return joinPositions(outline, APPROACH_COLOR, 3, "approach pose");
}

function createLineLayer(id, data, props) {
  return new deck.LineLayer({
    id,
    data,
    getSourcePosition: line => line.start,
    getTargetPosition: line => line.end,
    getColor: line => line.color,
    getWidth: line => line.width,
    ...props,
  });
}

/** Return `PointLayer` props with a dot for each of `objects`, if there are too many for boxes. */
export function createMarkerLayerProps(objects) {
  const positions = new Float32Array(3 * objects.length);
  const colors = new Uint8Array(4 * objects.length);
  objects.forEach((object, index) => {
    positions.set(object.position, 3 * index);
    colors.set(object.tint, 4 * index);
  });
  return {positions, colors, normals: new Float32Array(positions.length), pointSize: 0.2};
}

function drawLegend(lines, options) {
  const colorByName = new Map(lines.filter(line => line.name).map(line => [line.name, line.color]));
  const entries = [
    ...(COLOR_MODES[options.colorMode].createLegend?.() ?? []),
    ...(options.grid ? scene.grid.legend : []).map(([name, color]) =>
      [createSwatch(formatCssColor(color)), name]),
    ...[...colorByName].map(([name, color]) => [createSwatch(formatCssColor(color), "swatch line"), name]),
  ];
  getElement("legend").replaceChildren(...entries.map(entry => createElement("span", {}, ...entry)));
}

/** Return the layers for the `options` of the controls, and update the legend to match. */
export function buildLayers(boxedObjects, markerProps, selectedNode, options) {
  const {bottom, top} = getStoreyLimits();
  const isWithinStorey = line => [line.start[2], line.end[2]].some(z => bottom <= z && z < top);
  const sceneLines = [
    ...boxedObjects.flatMap(object => createBoxLines(object, object.tint, 1.5)),
    ...rooms.filter(isOnSelectedStorey)
      .flatMap(room => joinPositions(computeFootprint(room), room.tint, 2, room.isLocation ? "location" : "room")),
    ...joinPositions(scene.trajectory, TRAJECTORY_COLOR, 2, "driven path").filter(isWithinStorey),
    ...joinPositions(scene.plannedPath, PLANNED_PATH_COLOR, 4, "planned path").filter(isWithinStorey),
  ];
  const overlayLines = [
    ...(options.relations ? createRelationLines(boxedObjects, selectedNode) : []),
    ...(options.history ? createEventLines(findEvents(selectedNode)).filter(isWithinStorey) : []),
    ...(selectedNode ? createBoxLines(selectedNode, SELECTION_COLOR, 3) : []),
    ...(selectedNode?.approach ? createApproachLines(selectedNode) : []),
  ];
  drawLegend([...sceneLines, ...overlayLines], options);
  const {positions, normals, spacing} = points;
  const {minHeight, maxHeight, cutaway} = options;
  const colors = getPointColors(options.colorMode);
  return [
    positions.length > 0 && new PointLayer({
      id: "points", positions, normals, colors, pointSize: 1.4 * spacing, minHeight, maxHeight, cutaway,
    }),
    markerProps && new PointLayer({id: "markers", ...markerProps, minHeight, maxHeight, cutaway}),
    options.grid && new deck.BitmapLayer({
      id: "grid",
      image: gridImage,
      bounds: scene.grid.corners.map(([x, y, z]) => [x, y, z + OVERLAY_HEIGHT_M / 2]),
      textureParameters: {magFilter: "nearest"},
    }),
    createLineLayer("lines", sceneLines),
    createLineLayer("overlay", overlayLines, {parameters: {depthCompare: "always"}}),
  ];
}
