# The CMU VLN Challenge's simulator, in which a team may read neither TF, CameraInfo nor depth.
# Its topic names and camera mount are the defaults.
topics:
  tf: ""
  depth: []
camera:
  model: panorama
