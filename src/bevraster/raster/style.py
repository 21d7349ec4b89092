"""Compiles a config's layers into channels, and into the records that the emitter follows."""

import colorsys
from collections import Counter
from collections.abc import Sequence
from enum import IntEnum

import numpy as np

from bevraster.configs.config import Config, channel_suffixes, frames_of
from bevraster.configs.layers import FORMATS, AgentLayer, BoxSize, Layer, MapLayer, Stroke
from bevraster.configs.section import suggest
from bevraster.kernels.channels import Channel
from bevraster.kernels.tables import ContourStyle
from bevraster.scenes.map_tables import Element, Light
from bevraster.scenes.tables import BoxFlag, Label

PALETTE, TYPES = 64, 16
STROKE = np.dtype(
    [(name, "i4") for name in ("map", "element", "part", "channel", "style", "closed")]
    + [("lights", "i4"), ("tint", "i4"), ("formats", "i4"), ("palette", "i4", PALETTE)]
)
BOX_RULE = np.dtype(
    [(name, "i4") for name in ("frame", "roles", "classes", "channel", "style", "holes")]
    + [("value", "i4"), ("color", "i4"), ("max_speed", "f4")]
    + [(name, "f4", len(Label)) for name in ("grow", "min_length", "min_width")]
)


class Part(IntEnum):
    WHOLE = 0
    JOINED = 1
    HALVES = 2
    CENTRE = 3


class Tint(IntEnum):
    BY_TYPE = 0
    BY_LIGHT_GROUPS = 1
    BY_DIRECTION = 2


ELEMENTS = {
    "lane": (Element.LANE, Part.WHOLE),
    "lane_boundary": (Element.LANE | Element.LANE_BOUNDARY, Part.HALVES),
    "centre_line": (Element.LANE, Part.CENTRE),
    "lane_outline": (Element.LANE_OUTLINE, Part.JOINED),
    "drivable_area": (Element.DRIVABLE_AREA, Part.WHOLE),
    "road_line": (Element.ROAD_LINE, Part.WHOLE),
    "road_edge": (Element.ROAD_EDGE, Part.WHOLE),
    "crosswalk": (Element.CROSSWALK, Part.WHOLE),
    "speed_bump": (Element.SPEED_BUMP, Part.WHOLE),
    "speed_hump": (Element.SPEED_HUMP, Part.WHOLE),
    "stop_sign": (Element.STOP_SIGN, Part.WHOLE),
    "driveway": (Element.DRIVEWAY, Part.WHOLE),
    "stop_line": (Element.STOP_LINE, Part.WHOLE),
    "parking_zone": (Element.PARKING_ZONE, Part.WHOLE),
}
# Programs had shapes of these names before maps had such elements, so there a shape comes first.
_ALSO_FOR_SHAPES = {"stop_line", "parking_zone"}
_OPEN_ELEMENTS = {
    *("lane_boundary", "centre_line", "lane_outline", "road_line", "road_edge", "stop_line")
}
_LINE_STYLES = {
    "line": ContourStyle.LINE,
    "fill": ContourStyle.FILL,
    "hard": ContourStyle.HARD_LINE,
}
_BOX_STYLES = {"line": ContourStyle.LOOP, "fill": ContourStyle.FILL, "hard": ContourStyle.HARD_LOOP}
VALUES = {"velocity_x": 1, "velocity_y": 2, "speed": 3}
_ROLES = {
    "others": BoxFlag.AS_OTHER,
    "target": BoxFlag.AS_TARGET,
    "all": BoxFlag.AS_OTHER | BoxFlag.AS_TARGET,
}


class Style:
    """A stroke's map 0 is the scene's, and map i + 1 holds the user's shapes[i]."""

    def __init__(self, cfg: Config, shapes: Sequence[str]) -> None:
        self.layers: list[tuple[Layer, slice]] = []  # each with its channels
        self.names: list[str] = []
        self.channels: tuple[Channel, ...] = ()
        agent_layers = [layer for layer in cfg.layers if isinstance(layer, AgentLayer)]
        uses_history = any(layer.frames is None for layer in agent_layers)
        history = cfg.model_params.needed("history_num_frames") if uses_history else 0
        frames = {frame for layer in agent_layers for frame in frames_of(layer, history)}
        self.frames = np.array(sorted(frames), np.int64)
        strokes: list[tuple[Stroke, tuple[object, ...]]] = []
        rules = []
        seen: Counter[str] = Counter()
        for layer in cfg.layers:
            first = len(self.names)
            seen[layer.name] += 1
            name = layer.name + (str(seen[layer.name]) if seen[layer.name] > 1 else "")
            self.names += [name + suffix for suffix in channel_suffixes(layer, history)]
            self.layers.append((layer, slice(first, len(self.names))))
            self.channels += _channels(layer, len(self.names) - first)
            if not isinstance(layer, AgentLayer):
                strokes += [(one, _stroke(one, first, shapes)) for one in layer.draw]
                continue
            for channel, frame in enumerate(frames_of(layer, history), first):
                if frame == 0 or layer.who != "target" or cfg.model_params.render_ego_history:
                    slot = int(np.searchsorted(self.frames, frame))
                    rules.append(_box_rule(layer, slot, channel))
        _check_shapes(shapes, {one.element for one, _ in strokes})
        self.rules = np.array(rules, BOX_RULE)
        self.strokes = np.array([row for _, row in strokes], STROKE)
        self.draws_unknown = bool((self.rules["roles"] & int(BoxFlag.UNKNOWN)).any())
        self.uses_imagery = any(channel.imagery for channel in self.channels)

    def uses_map(self, format: str) -> bool:
        is_for = self.strokes["formats"] >> FORMATS.index(format) & 1
        return bool(is_for[self.strokes["map"] == 0].any())


def _check_shapes(shapes: Sequence[str], drawn: set[str]) -> None:
    for name in shapes:
        if name in ELEMENTS and name not in _ALSO_FOR_SHAPES:
            raise ValueError(f"shapes: {name!r} is a map element; choose another name")
        if name not in drawn:
            raise ValueError(f"shapes: no layer in the config draws the element {name!r}")


def _channels(layer: Layer, count: int) -> tuple[Channel, ...]:
    if isinstance(layer, AgentLayer):
        return (Channel(128 if layer.value in ("velocity_x", "velocity_y") else 0, 1),) * count
    depths = (count, 0, 0)[:count]
    if isinstance(layer, MapLayer):
        return tuple(map(Channel, layer.background * 3, depths))
    return tuple(map(Channel, (0, 0, 0), depths, (1, 2, 3)))


def _pack(color: Sequence[int]) -> int:
    red, green, blue = (*color, *color, *color)[:3]
    return red | green << 8 | blue << 16


def _palette(stroke: Stroke) -> list[int]:
    if stroke.color == "direction":
        hues = (colorsys.hsv_to_rgb(step / PALETTE, 1, 255) for step in range(PALETTE))
        return [_pack([round(value) for value in rgb]) for rgb in hues]
    unlit = [*stroke.type_colors, *[stroke.color] * TYPES][:TYPES]
    lit = dict(stroke.light_colors or {})
    return [_pack(lit.get(light.name.lower(), color)) for light in Light for color in unlit]


def _stroke(stroke: Stroke, channel: int, shapes: Sequence[str]) -> tuple[object, ...]:
    if stroke.element in shapes:
        which, element, part = 1 + shapes.index(stroke.element), Element.SHAPE, Part.WHOLE
    elif stroke.element in ELEMENTS:
        which, (element, part) = 0, ELEMENTS[stroke.element]
    else:
        raise ValueError(
            f"raster_params.layers: the element {stroke.element!r} is neither on the map nor in "
            f"`shapes`; {suggest(stroke.element, [*ELEMENTS, *shapes])}"
        )
    if not which and stroke.element in _OPEN_ELEMENTS and (stroke.style == "fill" or stroke.closed):
        raise ValueError(f"raster_params.layers: {stroke.element} is a line, not an area")
    tint = Tint.BY_TYPE
    if stroke.color == "direction":
        tint = Tint.BY_DIRECTION
    elif stroke.light_colors and stroke.style == "line":
        tint = Tint.BY_LIGHT_GROUPS
    lights = sum(1 << Light[name.upper()] for name in set(stroke.lights))
    style = _LINE_STYLES[stroke.style]
    formats = sum(stroke.is_for(name) << place for place, name in enumerate(FORMATS))
    head = which, element, part, channel, style, stroke.closed
    return *head, lights, tint, formats, _palette(stroke)


def _box_rule(layer: AgentLayer, frame: int, channel: int) -> tuple[object, ...]:
    labels = {Label[name.upper()] for name in layer.classes} if layer.classes else set(Label)
    sizes = [getattr(layer.sizes, label.name.lower(), BoxSize()) for label in Label]
    roles = _ROLES[layer.who] | BoxFlag.UNKNOWN * ("other" in (layer.classes or ()))
    value, color = (VALUES[layer.value], 0) if isinstance(layer.value, str) else (0, layer.value)
    return (
        *(frame, roles, sum(1 << label for label in labels), channel),
        *(_BOX_STYLES[layer.style], layer.holes, value, color, layer.max_speed_mps),
        [size.scale for size in sizes],
        [size.min_length_m for size in sizes],
        [size.min_width_m for size in sizes],
    )
