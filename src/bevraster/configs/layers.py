"""The layers that a raster is made of. docs/layers.md describes each key."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, Field, model_validator

from bevraster.configs.section import Number, Strict, Whole

MAX_HISTORY = 500

Light = Literal["none", "green", "yellow", "red"]
AgentClass = Literal["vehicle", "cyclist", "pedestrian", "other"]
Format = Literal["lyft", "av2", "waymo", "own"]
FORMATS: tuple[str, ...] = get_args(Format)  # indexes hold places in this, so add only at the end
# What `to_dict()` writes for "all". It stands for the formats that came later too.
_EVERY_FORMAT: tuple[Format, ...] = ("lyft", "av2", "waymo")
LineStyle = Literal["line", "fill", "hard"]


def listed(given: Any) -> Any:
    return given if isinstance(given, list | tuple) else [given]


def _check_color(given: Any) -> Any:
    if len(listed(given)) not in (1, 3):
        raise ValueError(f"a colour is one number or three, not {given}")
    return listed(given)


Byte = Annotated[Whole, Field(ge=0, le=255)]
Color = Annotated[tuple[Byte, ...], BeforeValidator(_check_color)]
Frame = Annotated[Whole, Field(ge=0, le=MAX_HISTORY)]
OneOrMore = (BeforeValidator(listed), Field(min_length=1))


class LightColors(Strict):
    green: Color
    yellow: Color
    red: Color


class Stroke(Strict):
    """One kind of map element, or of the user's own shapes, and how it is drawn."""

    element: str
    style: LineStyle = "line"
    color: Literal["direction"] | Color = (255,)
    type_colors: Annotated[tuple[Color, ...], Field(max_length=16)] = ()
    light_colors: LightColors | None = None
    lights: Annotated[tuple[Light, ...], *OneOrMore] = ("none", "green", "yellow", "red")
    closed: bool = False
    datasets: Annotated[tuple[Format, ...], *OneOrMore] = _EVERY_FORMAT

    @model_validator(mode="after")
    def _check_direction(self) -> Self:
        if self.color == "direction" and (
            self.style == "fill" or self.closed or self.type_colors or self.light_colors
        ):
            raise ValueError("color: direction is for open lines, with no other colours")
        return self

    def is_for(self, format: str) -> bool:
        return format in self.datasets or set(self.datasets) == set(_EVERY_FORMAT)

    @property
    def is_rgb(self) -> bool:
        colors = [*self.type_colors, *dict(self.light_colors or {}).values()]
        return self.color == "direction" or any(len(c) == 3 for c in (self.color, *colors))


class MapLayer(Strict):
    type: Literal["map"]
    name: str = "map"
    background: Color = (0,)
    draw: tuple[Stroke, ...] = ()

    @property
    def depth(self) -> int:
        return 3 if len(self.background) == 3 or any(one.is_rgb for one in self.draw) else 1


class SatelliteLayer(Strict):
    type: Literal["satellite"]
    name: str = "satellite"
    draw: tuple[Stroke, ...] = ()


class BoxSize(Strict):
    scale: Number = Field(default=1.0, gt=0)
    min_length_m: Number = Field(default=0.0, ge=0)
    min_width_m: Number = Field(default=0.0, ge=0)


class BoxSizes(Strict):
    vehicle: BoxSize = BoxSize()
    cyclist: BoxSize = BoxSize()
    pedestrian: BoxSize = BoxSize()


class AgentLayer(Strict):
    """A channel for each of `frames`, or for each frame of the config's history."""

    type: Literal["agents"]
    name: str = "agents"
    who: Literal["others", "target", "all"] = "all"
    classes: Annotated[tuple[AgentClass, ...], *OneOrMore] | None = None
    frames: Annotated[tuple[Frame, ...], *OneOrMore] | None = None
    style: LineStyle = "fill"
    holes: bool = False
    value: Literal["velocity_x", "velocity_y", "speed"] | Byte = 255
    max_speed_mps: Number = Field(default=20.0, ge=0.01)
    sizes: BoxSizes = BoxSizes()

    @model_validator(mode="after")
    def _check_holes(self) -> Self:
        if self.holes and isinstance(self.value, str):
            raise ValueError(f"holes needs a fixed value, not {self.value}")
        return self


Layer = Annotated[MapLayer | SatelliteLayer | AgentLayer, Field(discriminator="type")]
