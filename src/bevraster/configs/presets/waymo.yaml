# The Waymo Open Motion benchmark: 1 s of history, and 8 s to predict.
format_version: 4

model_params:
  history_num_frames: 10
  future_num_frames: 80

raster_params:
  map_type: py_semantic
  raster_size: [224, 224]
  pixel_size: [0.5, 0.5]
  ego_center: [0.25, 0.5]
  set_origin_to_bottom: true
