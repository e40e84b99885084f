// A deck.gl layer of point primitives with a cutaway. PointCloudLayer draws an instanced triangle
// for each point, which is too slow without a GPU.
import {computeUnitScale} from "geometry";

export const MIN_POINT_SIZE_PX = 2;
export const MAX_POINT_SIZE_PX = 14;
const MIN_FACING_COSINE = 0.05;
const BUFFER_FORMATS = {positions: "float32x3", normals: "float32x3", colors: "unorm8x4"};

const uniformModule = {
  name: "cloud",
  vs: `uniform cloudUniforms {
    vec3 cameraPosition;
    float minHeight;
    float maxHeight;
    float pointScale;
    float pixelRatio;
    float cutaway;
  } cloud;`,
  uniformTypes: {
    cameraPosition: "vec3<f32>", minHeight: "f32", maxHeight: "f32", pointScale: "f32",
    pixelRatio: "f32", cutaway: "f32",
  },
};

const vs = `#version 300 es
in vec3 positions;
in vec3 normals;
in vec4 colors;
out vec3 color;
void main() {
  vec3 direction = normalize(cloud.cameraPosition - positions);
  bool isBackFace = dot(normals, direction) < ${MIN_FACING_COSINE} * length(normals);
  bool isClipped = positions.z < cloud.minHeight || positions.z > cloud.maxHeight;
  bool isHidden = isClipped || (cloud.cutaway > 0.5 && isBackFace);
  vec4 clipPosition = project_position_to_clipspace(positions, vec3(0.0), vec3(0.0));
  gl_Position = isHidden ? vec4(2.0, 2.0, 2.0, 1.0) : clipPosition;
  gl_PointSize = cloud.pixelRatio
    * clamp(cloud.pointScale / clipPosition.w, ${MIN_POINT_SIZE_PX}.0, ${MAX_POINT_SIZE_PX}.0);
  color = colors.rgb;
}`;

const fs = `#version 300 es
precision highp float;
in vec3 color;
out vec4 fragColor;
void main() { fragColor = vec4(color, 1.0); }`;

/** Return true if the vertex shader hides point `index`. */
export function isCutAway({positions, normals}, index, cameraPosition, {minHeight, maxHeight, cutaway}) {
  const normal = normals.subarray(3 * index, 3 * index + 3);
  const offset = cameraPosition.map((value, axis) => value - positions[3 * index + axis]);
  const dotProduct = offset.reduce((sum, value, axis) => sum + value * normal[axis], 0);
  const minDotProduct = MIN_FACING_COSINE * Math.hypot(...offset) * Math.hypot(...normal);
  const height = positions[3 * index + 2];
  return height < minHeight || height > maxHeight || (cutaway && dotProduct < minDotProduct);
}

/** Props: the arrays of `BUFFER_FORMATS`, `pointSize`, `minHeight` and `maxHeight` in meters, and `cutaway`. */
export class PointLayer extends deck.Layer {
  static layerName = "PointLayer";

  initializeState({device}) {
    const model = new luma.Model(device, {
      ...this.getShaders({vs, fs, modules: [deck.project32, uniformModule]}),
      topology: "point-list",
      bufferLayout: Object.entries(BUFFER_FORMATS).map(([name, format]) => ({name, format})),
    });
    this.setState({model, buffers: {}});
  }

  updateState({props, oldProps, context}) {
    const {model, buffers} = this.state;
    for (const name of Object.keys(BUFFER_FORMATS).filter(key => props[key] !== oldProps[key])) {
      buffers[name]?.destroy();
      buffers[name] = context.device.createBuffer({data: props[name]});
      model.setAttributes({[name]: buffers[name]});
    }
    model.setVertexCount(props.positions.length / 3);
  }

  finalizeState(context) {
    super.finalizeState(context);
    for (const buffer of Object.values(this.state.buffers)) buffer.destroy();
  }

  draw() {
    const {viewport, renderPass} = this.context;
    const {minHeight, maxHeight, pointSize, cutaway} = this.props;
    this.state.model.shaderInputs.setProps({
      cloud: {
        cameraPosition: viewport.cameraPosition,
        minHeight,
        maxHeight,
        pointScale: pointSize * computeUnitScale(viewport),
        pixelRatio: devicePixelRatio,
        cutaway: Number(cutaway),
      },
    });
    this.state.model.draw(renderPass);
  }
}
