// Decodes the data that report/viewer_data.py embeds. Positions are relative to `scene.origin`.
import {getElement} from "dom";

/** Return the base64 `text` as a typed array of `ArrayType`. */
function decodeArray(text, ArrayType) {
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let index = 0; index < bytes.length; index++) bytes[index] = binary.charCodeAt(index);
  return new ArrayType(bytes.buffer);
}

const compressed = new Blob([decodeArray(getElement("scene").textContent, Uint8Array)]);
const stream = compressed.stream().pipeThrough(new DecompressionStream("gzip"));
export const scene = await new Response(stream).json();

export const points = {
  positions: decodeArray(scene.points.positions, Float32Array),
  owners: decodeArray(scene.points.owners, Int32Array), // indices into `nodes`, or -1
  colors: decodeArray(scene.points.colors, Uint8Array), // empty if there are no camera colors
  classes: decodeArray(scene.points.classes, Uint8Array), // indices into `scene.classes`
  normals: decodeArray(scene.points.normals, Float32Array), // zero unless it can be cut away
  spacing: scene.points.spacing,
};

export const {objects, rooms} = scene;
export const nodes = [...objects, ...rooms];
export const nodeById = new Map(nodes.map(node => [node.id, node]));
for (const node of nodes) {
  node.position = node.center.map((value, axis) => value - scene.origin[axis]);
  node.radius = Math.hypot(...node.size) / 2;
  node.pointCount = 0;
}
for (const owner of points.owners) if (owner >= 0) nodes[owner].pointCount++;
for (const room of rooms) {
  room.members = room.objects.map(id => nodeById.get(id)).filter(Boolean);
  for (const member of room.members) member.room = room;
}

const relationRows = decodeArray(scene.relations, Int32Array);

/** Return the [subject, predicate, object] triples for which `isIncluded` returns true. */
export function findRelations(isIncluded) {
  const relations = [];
  for (let offset = 0; offset < relationRows.length; offset += 3) {
    const subject = nodes[relationRows[offset]];
    const predicate = scene.predicates[relationRows[offset + 1]];
    const object = nodes[relationRows[offset + 2]];
    if (isIncluded(subject, predicate, object)) relations.push([subject, predicate, object]);
  }
  return relations;
}

export const formatName = node => (node.members ? node.label : `${node.label} ${node.id}`);
