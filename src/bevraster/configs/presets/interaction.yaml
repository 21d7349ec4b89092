# The INTERACTION challenge: 10 frames seen, and 30 to predict.
format_version: 4

model_params:
  history_num_frames: 9
  future_num_frames: 30

raster_params:
  map_type: py_semantic
  raster_size: [224, 224]
  pixel_size: [0.5, 0.5]
  ego_center: [0.25, 0.5]
  set_origin_to_bottom: true
