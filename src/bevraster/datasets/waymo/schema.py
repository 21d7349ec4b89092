"""The part of Waymo's scenario.proto and map.proto that is used, and enough of tf.Example."""

from bevraster.datasets.schema import message_classes

MESSAGES = message_classes(
    "waymo",
    {
        "Scenario": {
            "timestamps_seconds": (1, "*double"),
            "tracks": (2, "*Track"),
            "objects_of_interest": (4, "*int32"),
            "scenario_id": (5, "bytes"),
            "sdc_track_index": (6, "int32"),
            "dynamic_map_states": (7, "*DynamicMapState"),
            "map_features": (8, "*MapFeature"),
            "current_time_index": (10, "int32"),
            "tracks_to_predict": (11, "*RequiredPrediction"),
        },
        "Track": {"id": (1, "int32"), "object_type": (2, "int32"), "states": (3, "*ObjectState")},
        "ObjectState": {
            "center_x": (2, "double"),
            "center_y": (3, "double"),
            "length": (5, "float"),
            "width": (6, "float"),
            "height": (7, "float"),
            "heading": (8, "float"),
            "velocity_x": (9, "float"),
            "velocity_y": (10, "float"),
            "valid": (11, "bool"),
        },
        "RequiredPrediction": {"track_index": (1, "int32")},
        "DynamicMapState": {"lane_states": (1, "*LaneState")},
        "LaneState": {"lane": (1, "int64"), "state": (2, "int32")},
        "MapFeature": {
            "id": (1, "int64"),
            "lane": (3, "|Lane"),
            "road_line": (4, "|Line"),
            "road_edge": (5, "|Line"),
            "stop_sign": (7, "|StopSign"),
            "crosswalk": (8, "|Area"),
            "speed_bump": (9, "|Area"),
            "driveway": (10, "|Area"),
        },
        "Lane": {"type": (2, "int32"), "points": (8, "*Point")},
        "Line": {"type": (1, "int32"), "points": (2, "*Point")},
        "Area": {"points": (1, "*Point")},
        "StopSign": {"position": (2, "Point")},
        "Point": {"x": (1, "double"), "y": (2, "double")},
        "Example": {"features": (1, "Features")},
        "Features": {"entries": (1, "*FeatureEntry")},
        "FeatureEntry": {"key": (1, "bytes")},
    },
)
