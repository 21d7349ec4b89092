# The nuScenes prediction challenge at 2 Hz, in the colours of its devkit's picture.
format_version: 4

model_params:
  history_num_frames: 4
  future_num_frames: 12
  step_time: 0.5

raster_params:
  raster_size: [500, 500]
  pixel_size: 0.1
  ego_center: [0.5, 0.2]
  ego_faces: up
  set_origin_to_bottom: true
  layers:
    - type: map
      background: [0, 0, 0]
      draw:
        - {element: drivable_area, style: solid, color: [255, 255, 255]}
        - {element: crosswalk, style: solid, color: [119, 136, 153]}
        - {element: walkway, style: solid, color: [0, 0, 255]}
        - element: centre_line
          style: thin
          width_m: 0.6
          color: direction
          direction_colors:
            [[0, 255, 255], [0, 255, 0], [255, 255, 0], [255, 0, 0], [255, 0, 255], [0, 0, 255]]
    - &boxes
      type: agents
      onto: map
      who: others
      classes: [vehicle, cyclist]
      style: solid
      value: [255, 255, 0]
      frames: [0, 1, 2, 3, 4]
      fade: 0.4
      min_track_id: 0 # leaves out the ego vehicle
    - {<<: *boxes, classes: pedestrian, value: [255, 153, 51]}
    - {<<: *boxes, classes: other, value: [204, 0, 204]}
    - {<<: *boxes, who: target, classes: null, value: [255, 0, 0], min_track_id: null}
