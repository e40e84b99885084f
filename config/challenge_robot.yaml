# The CMU VLN Challenge's real robot, on which a team may read neither TF, CameraInfo nor depth.
topics:
  tf: ""
  depth: []
camera:
  model: panorama
  offset: [-0.12, -0.075, 0.255]
