// Upright boxes, rays and projection. A box has a `position`, a `size` and a `yaw`.

export const CORNER_INDICES = [0, 1, 2, 3, 4, 5, 6, 7];
export const FOOTPRINT_INDICES = [0, 1, 3, 2, 0];
export const BOX_EDGES = CORNER_INDICES.flatMap(corner =>
  [1, 2, 4].filter(bit => !(corner & bit)).map(bit => [corner, corner | bit]));

export const subtractVectors = (a, b) => a.map((value, axis) => value - b[axis]);
export const clampValue = (value, min, max) => Math.min(Math.max(value, min), max);

export function rotateAboutZ([x, y, z], yaw) {
  const [cos, sin] = [Math.cos(yaw), Math.sin(yaw)];
  return [x * cos - y * sin, x * sin + y * cos, z];
}

/** Return the eight corners of `box`; bit i of a corner's index selects the side on axis i. */
export function computeCorners(box) {
  return CORNER_INDICES.map(corner => {
    const offset = box.size.map((side, axis) => side * (((corner >> axis) & 1) - 0.5));
    return rotateAboutZ(offset, box.yaw).map((value, axis) => value + box.position[axis]);
  });
}

const toBoxFrame = (box, point) => rotateAboutZ(subtractVectors(point, box.position), -box.yaw);

export function containsPoint(box, point) {
  return toBoxFrame(box, point).every((value, axis) => Math.abs(value) <= box.size[axis] / 2);
}

/** Return the distance at which `ray` enters `box` grown by `margin`, or NaN if it does not. */
export function intersectBox(box, ray, margin) {
  const origin = toBoxFrame(box, ray.origin);
  const direction = rotateAboutZ(ray.direction, -box.yaw);
  let [entry, exit] = [-Infinity, Infinity];
  for (const axis of [0, 1, 2]) {
    const halfSize = box.size[axis] / 2 + margin;
    const distances = [-halfSize, halfSize].map(side => (side - origin[axis]) / direction[axis]);
    entry = Math.max(entry, Math.min(...distances));
    exit = Math.min(exit, Math.max(...distances));
  }
  return entry > 0 && entry <= exit ? entry : NaN;
}

/** Return the pixel `x` and `y` of a position, and `scale`, the pixels per meter at its depth.
 *
 * `scale` is negative behind the camera.
 */
export function projectPosition(viewport, x, y, z) {
  const matrix = viewport.pixelProjectionMatrix;
  const w = matrix[3] * x + matrix[7] * y + matrix[11] * z + matrix[15];
  return {
    x: (matrix[0] * x + matrix[4] * y + matrix[8] * z + matrix[12]) / w,
    y: (matrix[1] * x + matrix[5] * y + matrix[9] * z + matrix[13]) / w,
    scale: computeUnitScale(viewport) / w,
  };
}

/** Return the pixels per meter at a clip-space w of 1. */
export function computeUnitScale(viewport) {
  return (viewport.projectionMatrix[5] * 2 ** viewport.zoom) / 2;
}
