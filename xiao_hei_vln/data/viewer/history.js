// The graph's events: their list, and their lines in the view.
import {createElement} from "dom";
import {subtractVectors} from "geometry";
import {nodeById, scene} from "scene";
import {formatLink} from "selection";

const EVENT_COLORS = {appeared: [90, 240, 120], moved: [255, 225, 60], removed: [255, 80, 110]};
const MARK_RADIUS_M = 0.2;
const MAX_SHOWN_COUNT = 50; // the newest, unless an object is selected

/** Return `stamp` (nanoseconds) as a local date and time. */
export const formatStamp = stamp => new Date(stamp / 1e6).toLocaleString("sv");

/** Return the events of `node`, or else the newest of all; newest first. */
export function findEvents(node) {
  return scene.events.filter(event => !node || event.object === node.id).slice(-MAX_SHOWN_COUNT).toReversed();
}

/** Return a list of `events`, with a link to each object that is still in the graph. */
export function createEventList(events) {
  return createElement("ul", {className: "events"}, ...events.map(event => {
    const [node, name] = [nodeById.get(event.object), `${event.label} ${event.object}`];
    const distance = event.kind === "moved" && Math.hypot(...subtractVectors(event.origin, event.destination));
    return createElement("li", {},
      node ? createElement("a", {href: formatLink(node)}, name) : name,
      ` ${event.kind}${distance ? ` ${distance.toFixed(1)} m` : ""} `,
      createElement("small", {}, formatStamp(event.stamp)));
  }));
}

/** Return the lines of `events`: a cross where an object was, a plus where it came, and its move. */
export function createEventLines(events) {
  return events.flatMap(event => {
    const [origin, destination] = [event.origin, event.destination]
      .map(position => position && subtractVectors(position, scene.origin));
    const createMark = (center, directions) => (center ? directions : []).map(direction =>
      [-MARK_RADIUS_M, MARK_RADIUS_M].map(scale => center.map((value, axis) => value + scale * direction[axis])));
    const segments = [
      ...createMark(origin, [[0.7, 0.7, 0], [0.7, -0.7, 0]]),
      ...(origin && destination ? [[origin, destination]] : createMark(destination, [[1, 0, 0], [0, 1, 0]])),
    ];
    return segments.map(([start, end]) => ({start, end, color: EVENT_COLORS[event.kind], width: 3, name: event.kind}));
  });
}
