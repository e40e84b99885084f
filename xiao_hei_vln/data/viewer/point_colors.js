// The color modes of the point cloud, and their legend entries.
import {createSwatch, formatCssColor} from "dom";
import {clampValue} from "geometry";
import {nodes, points, scene} from "scene";

const HEIGHT_COLORS = [[68, 60, 160], [40, 130, 180], [50, 185, 130], [170, 215, 60], [253, 231, 37]];
const heightRange = scene.bounds.size[2];
const minHeight = scene.bounds.position[2] - heightRange / 2;

function getHeightColor(index) {
  const fraction = clampValue((points.positions[3 * index + 2] - minHeight) / heightRange, 0, 0.999);
  const position = fraction * (HEIGHT_COLORS.length - 1);
  const [low, high] = HEIGHT_COLORS.slice(Math.floor(position));
  return low.map((value, channel) => value + (high[channel] - value) * (position % 1));
}

function createHeightLegend() {
  const gradient = `linear-gradient(90deg, ${HEIGHT_COLORS.map(formatCssColor)})`;
  const [min, max] = [0, heightRange].map(z => (z + minHeight + scene.origin[2]).toFixed(1));
  return [[createSwatch(gradient, "swatch gradient"), `z from ${min} to ${max} m`]];
}

/** Return the color of the point's class, shaded by its camera color so that shapes show. */
function getClassColor(index) {
  const brightness = points.colors.length ? 0.55 + points.colors[3 * index + 1] / 330 : 1;
  return scene.classes[points.classes[index]].color.map(value => Math.min(value * brightness, 255));
}

const createClassLegend = () => scene.classes.map(({label, color, fraction}) =>
  [createSwatch(formatCssColor(color)), `${label} ${(100 * fraction).toFixed(1)}%`]);

/** The modes that this run supports, by name; the first is the default. */
export const COLOR_MODES = {
  ...(scene.classes.length && {class: {getColor: getClassColor, createLegend: createClassLegend}}),
  ...(points.colors.length && {
    camera: {getColor: index => points.colors.subarray(3 * index, 3 * index + 3)},
  }),
  object: {getColor: index => nodes[points.owners[index]]?.tint ?? scene.unassignedColor},
  height: {getColor: getHeightColor, createLegend: createHeightLegend},
};

/** Return the `colors` of `PointLayer` in the mode `modeName`. */
export function getPointColors(modeName) {
  const mode = COLOR_MODES[modeName];
  if (!mode.colors) {
    mode.colors = new Uint8Array(4 * points.owners.length);
    for (const index of points.owners.keys()) mode.colors.set(mode.getColor(index), 4 * index);
  }
  return mode.colors;
}
