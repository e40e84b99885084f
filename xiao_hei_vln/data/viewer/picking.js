// Finds the object under a pixel, from both the points and the boxes.
import {clampValue, containsPoint, intersectBox, projectPosition, subtractVectors} from "geometry";
import {MAX_POINT_SIZE_PX, MIN_POINT_SIZE_PX, isCutAway} from "point_layer";
import {nodes, points} from "scene";

const PICK_TOLERANCE_PX = 10;
const MIN_POINT_COVERAGE = 0.5; // of the largest face of the box

/** Return true if `object` has too few points to hide what is behind it, as a screen has. */
function isSparse({size: [length, width, height], pointCount}) {
  const faceArea = Math.max(length * width, length * height, width * height);
  return pointCount * points.spacing ** 2 <= MIN_POINT_COVERAGE * faceArea;
}

/** Return the `owner` and camera `distance` of the nearest point drawn over `pixel`. */
function findSurface(viewport, pixel, options) {
  const {positions, owners, spacing} = points;
  let [nearestIndex, maxScale] = [-1, 0];
  for (let index = 0; index < owners.length; index++) {
    const {x, y, scale} = projectPosition(
      viewport, positions[3 * index], positions[3 * index + 1], positions[3 * index + 2]);
    const radius = clampValue(spacing * scale, MIN_POINT_SIZE_PX, MAX_POINT_SIZE_PX) / 2 + 1;
    if (scale <= maxScale || Math.abs(x - pixel.x) > radius || Math.abs(y - pixel.y) > radius) continue;
    if (isCutAway(points, index, viewport.cameraPosition, options)) continue;
    [nearestIndex, maxScale] = [index, scale];
  }
  if (nearestIndex < 0) return {distance: Infinity};
  const position = positions.subarray(3 * nearestIndex, 3 * nearestIndex + 3);
  const distance = Math.hypot(...subtractVectors(viewport.cameraPosition, position));
  return {owner: nodes[owners[nearestIndex]], distance};
}

/** Return the `objects` whose box is within `tolerance` pixels of `pixel`, nearest first. */
function findHits(viewport, pixel, objects, tolerance) {
  const origin = viewport.cameraPosition;
  const offset = subtractVectors(viewport.unproject([pixel.x, pixel.y, 0.9]), origin);
  const ray = {origin, direction: offset.map(value => value / Math.hypot(...offset))};
  const hits = [];
  for (const object of objects) {
    const {x, y, scale} = projectPosition(viewport, ...object.position);
    if (Math.hypot(x - pixel.x, y - pixel.y) > 3 * object.radius * scale + tolerance) continue;
    const distance = intersectBox(object, ray, tolerance / scale);
    if (distance) hits.push({object, distance});
  }
  return hits.sort((a, b) => a.distance - b.distance);
}

/** Return the entry of `objects` under `pixel`, or undefined. `options` are the cutaway's.
 *
 * A visible point selects its object, unless the box of a sparse object is in front of it. An
 * object whose center is inside that box, such as a pillow on a sofa, takes precedence.
 */
export function pickObject(viewport, pixel, objects, options) {
  const surface = findSurface(viewport, pixel, options);
  const owner = objects.includes(surface.owner) ? surface.owner : undefined;
  const findVisibleObjects = tolerance => findHits(viewport, pixel, objects, tolerance)
    .filter(hit => hit.distance <= surface.distance + 3 * points.spacing)
    .map(hit => hit.object);
  const hitObjects = findVisibleObjects(1);
  const candidates = hitObjects.filter(object => object === owner || isSparse(object));
  if (!candidates.length) return owner ?? hitObjects[0] ?? findVisibleObjects(PICK_TOLERANCE_PX)[0];
  return candidates.reduce((outer, inner) =>
    (inner.radius < outer.radius && containsPoint(outer, inner.position) ? inner : outer));
}
