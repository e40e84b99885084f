// The orbit camera: fitting, limits and keyboard control. A camera is a deck.gl view state.
import {clampValue, computeCorners, projectPosition, rotateAboutZ} from "geometry";
import {scene} from "scene";

const FIT_MARGIN_PX = 14;
const ROTATION_STEP_DEGREES = 10;
const PAN_STEP_PX = 60;
const ZOOM_STEP = 0.4; // log2 of the scale factor
const ARROW_DIRECTIONS = {
  ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1],
};
const ZOOM_DIRECTIONS = {"+": 1, "=": 1, "-": -1};

export const orbitView = new deck.OrbitView({orbitAxis: "Z", fovy: 35, near: 0.05});
const sceneRadius = Math.hypot(...scene.bounds.size) / 2;

export function createViewport(camera, element) {
  const [width, height] = [element.clientWidth || 1, element.clientHeight || 1];
  return orbitView.makeViewport({width, height, viewState: camera});
}

/** Return `camera` above the horizon, with its target near the scene and a usable zoom. */
export function constrainCamera({target, zoom, rotationX, rotationOrbit}) {
  const {position, size} = scene.bounds;
  const limits = [sceneRadius, sceneRadius, size[2] / 2];
  return {
    target: target.map((value, axis) =>
      clampValue(value, position[axis] - limits[axis], position[axis] + limits[axis])),
    zoom: clampValue(zoom, Math.log2(30 / sceneRadius), 12),
    rotationX: clampValue(rotationX, 2, 89.9),
    rotationOrbit,
  };
}

/** Return the nearest camera with the angles of `camera` that shows all of `box` in `element`. */
export function fitCamera(camera, box, element) {
  const corners = computeCorners(box);
  const isInside = (pixel, length) => Math.abs(pixel - length / 2) <= length / 2 - FIT_MARGIN_PX;
  const fittedCamera = {...camera, target: box.position, zoom: 10};
  for (; fittedCamera.zoom > -20; fittedCamera.zoom -= 0.05) {
    const viewport = createViewport(fittedCamera, element);
    const isVisible = ({x, y, scale}) =>
      scale > 0 && isInside(x, viewport.width) && isInside(y, viewport.height);
    if (corners.every(corner => isVisible(projectPosition(viewport, ...corner)))) break;
  }
  return fittedCamera;
}

/** Return the camera that shows the whole scene, with its long side across `element`. */
export function createOverviewCamera(element) {
  const rotationOrbit = 12 - (scene.bounds.yaw * 180) / Math.PI;
  return fitCamera({rotationX: 50, rotationOrbit}, scene.bounds, element);
}

/** Return `camera` after the key `event`, or null if the key does not move the camera. */
export function applyCameraKey(camera, event) {
  if (event.key in ZOOM_DIRECTIONS) {
    return {...camera, zoom: camera.zoom + ZOOM_STEP * ZOOM_DIRECTIONS[event.key]};
  }
  if (!(event.key in ARROW_DIRECTIONS)) return null;
  const [right, up] = ARROW_DIRECTIONS[event.key];
  if (event.shiftKey) {
    const direction = rotateAboutZ([right, up, 0], (-camera.rotationOrbit * Math.PI) / 180);
    const step = PAN_STEP_PX / 2 ** camera.zoom;
    return {...camera, target: camera.target.map((value, axis) => value + step * direction[axis])};
  }
  return {
    ...camera,
    rotationOrbit: camera.rotationOrbit - ROTATION_STEP_DEGREES * right,
    rotationX: camera.rotationX + ROTATION_STEP_DEGREES * up,
  };
}
