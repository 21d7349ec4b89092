# The Argoverse 2 benchmark: 50 observed steps, and 60 to predict. Eleven of the 50 are drawn, so
# that the raster has the 25 channels of the semantic preset.
format_version: 4

model_params:
  history_num_frames: 49
  future_num_frames: 60

raster_params:
  raster_size: [224, 224]
  pixel_size: [0.5, 0.5]
  ego_center: [0.25, 0.5]
  set_origin_to_bottom: true
  layers:
    - type: agents
      name: others
      who: others
      holes: true
      frames: &frames [0, 5, 10, 15, 20, 25, 30, 35, 40, 45, 49]
    - {type: agents, name: target, who: target, holes: true, frames: *frames}
    - semantic_debug
