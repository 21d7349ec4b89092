"""The config's sections, under l5kit's names."""

import functools
import os
import re
from collections.abc import Sequence
from importlib import resources
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    TypeAdapter,
    ValidationInfo,
    field_validator,
    model_validator,
)

from bevraster.configs.layers import (
    MAX_FUTURE,
    MAX_HISTORY,
    AgentLayer,
    Layer,
    channel_suffixes,
    check_onto,
    listed,
)
from bevraster.configs.section import Number, Section, Strict, Whole, suggest

# The kernels have the same limits; here they are met before anything is loaded.
MAX_SIDE = 8192
MAX_CHANNELS = 1024
MAX_RASTER_VALUES = 1 << 30
IMAGE = "image"  # the name of the raster that is not a label


def _pair(given: Any) -> Any:
    values = list(listed(given))
    if len(values) not in (1, 2):
        raise ValueError(f"needs one number or two, not {given}")
    return values * (2 // len(values))


Side = Annotated[Whole, Field(ge=1, le=MAX_SIDE)]
History = Annotated[Whole, Field(ge=0, le=MAX_HISTORY)]
Metres = Annotated[Number, Field(ge=1e-6, le=1e6)]


@functools.cache
def _styles() -> dict[str, tuple[Layer, ...]]:
    text = resources.files("bevraster.configs").joinpath("styles.yaml").read_bytes()
    return TypeAdapter(dict[str, tuple[Layer, ...]]).validate_python(yaml.safe_load(text))


def _is_style(map_type: object) -> bool:
    return isinstance(map_type, str) and map_type in _styles()


def _style(map_type: Any, key: str = "") -> tuple[Layer, ...]:
    if not _is_style(map_type):
        hint = suggest(str(map_type), _styles())
        raise ValueError(f"{key}{map_type!r} is not a map_type; {hint}")
    return _styles()[map_type]


def _expand_map_types(given: Any) -> Any:
    entries = listed(given)
    return [
        one for entry in entries for one in (_style(entry) if isinstance(entry, str) else [entry])
    ]


Layers = Annotated[
    tuple[Layer, ...],
    Field(min_length=1),
    BeforeValidator(_expand_map_types),
    AfterValidator(check_onto),
]
_LABELS = TypeAdapter(dict[str, Layers])


def _are_labels(given: Any) -> bool:
    """Configs had keys of their own called `labels`, such as lists of classes. Those stay so."""
    return isinstance(given, dict) and any(
        _is_style(one)
        or isinstance(one, Strict)
        or (isinstance(one, dict) and str(one.get("type")).startswith(("agent", "map", "satel")))
        for layers in given.values()
        for one in listed(layers)
    )


class RasterParams(Section):
    raster_size: Annotated[tuple[Side, Side], BeforeValidator(_pair)] | None = None  # width, height
    pixel_size: Annotated[tuple[Metres, Metres], BeforeValidator(_pair)] | None = None
    ego_center: Annotated[tuple[Number, Number], BeforeValidator(_pair)] = (0.25, 0.5)
    set_origin_to_bottom: bool = False  # what l5kit's files from before this key meant
    ego_faces: Literal["right", "up"] = "right"
    map_type: Any = "py_semantic"  # a project with its own rasterizer has its own
    layers: Layers | None = None
    labels: Any = None  # Layers by name, or else a key of the user's own
    filter_agents_threshold: Number = Field(default=0.5, le=1)  # below 0, every row passes
    disable_traffic_light_faces: bool = False
    semantic_map_key: str | None = "semantic_map/semantic_map.pb"
    satellite_map_key: str | None = "aerial_map/aerial_map.png"
    dataset_meta_key: str | None = "meta.json"

    @field_validator("pixel_size")
    @classmethod
    def _check_square(cls, size: tuple[float, float] | None) -> tuple[float, float] | None:
        if size is not None and size[0] != size[1]:
            raise ValueError(f"pixels must be square, not {size[0]} by {size[1]} m")
        return size

    @field_validator("layers")
    @classmethod
    def _refuse_frames_ahead(cls, layers: tuple[Layer, ...] | None) -> tuple[Layer, ...] | None:
        for number, layer in enumerate(layers or ()):
            if isinstance(layer, AgentLayer) and min(layer.frames_in(0)) < 0:
                raise ValueError(
                    f"layer {number} has frames ahead, which would show a model its answer; "
                    "draw them under `labels`"
                )
        return layers

    @field_validator("labels")
    @classmethod
    def _read_labels(cls, given: Any) -> Any:
        if not _are_labels(given):
            return given
        for name in given:
            if not (isinstance(name, str) and re.fullmatch(r"[\w-]+", name)) or name == IMAGE:
                raise ValueError(f"a label's name must be one word, and not {name!r}")
        return _LABELS.validate_python(given)

    def label_layers(self) -> dict[str, tuple[Layer, ...]]:
        return self.labels if _are_labels(self.labels) else {}

    @classmethod
    def could_be(cls, key: str, value: object) -> bool:
        return _are_labels(value) if key == "labels" else key != "ego_faces" or value == "up"


class ModelParams(Section):
    history_num_frames: History | None = None
    future_num_frames: Annotated[Whole, Field(ge=0, le=MAX_FUTURE)] | None = None
    step_time: Number = Field(default=0.1, ge=1e-6)
    render_ego_history: bool = True
    # The keys of l5kit's files from 2020.
    history_step_size: Whole = 1
    future_step_size: Whole = 1
    history_delta_time: Number | None = None
    future_delta_time: Number | None = None

    def reach(self) -> tuple[int, int]:
        """The frames of history and of future that a sample has."""
        return self.needed("history_num_frames"), self.needed("future_num_frames")

    @field_validator("history_step_size", "future_step_size")
    @classmethod
    def _refuse_steps(cls, step: int, about: ValidationInfo) -> int:
        frames = about.data.get(str(about.field_name).replace("step_size", "num_frames"))
        if step != 1 and frames:
            raise ValueError(
                f"must be 1, not {step}, which l5kit 1.5.0 would ignore; "
                "to draw a sparse history, give an agents layer its `frames`"
            )
        return step

    @model_validator(mode="before")
    @classmethod
    def _fill_in_from_other_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        implied: dict[str, Any] = {}
        keys = ["future_delta_time"]  # the targets' comes first, where they differ
        if str(given.get("history_num_frames")) != "0":
            keys.append("history_delta_time")
        if times := [given[key] for key in keys if given.get(key) is not None]:
            implied["step_time"] = times[0]
        # l5kit's vector datasets read as far back as the longer of these two.
        lengths = [given.get(f"history_num_frames_{who}") for who in ("ego", "agents")]
        if lengths := [length for length in lengths if isinstance(length, int)]:
            implied["history_num_frames"] = max(lengths)
        return given | {key: value for key, value in implied.items() if key not in given}


class Config(Section):
    """A checked, frozen l5kit config. It reads both ways: `cfg.a.b` and `cfg["a"]["b"]`."""

    format_version: Whole = 4
    raster_params: RasterParams = RasterParams()
    model_params: ModelParams = ModelParams()

    @property
    def layers(self) -> tuple[Layer, ...]:
        """The raster's layers: those listed, or else those of the map_type."""
        params = self.raster_params
        return params.layers or _style(params.map_type, "config: raster_params.map_type: ")

    @property
    def rasters(self) -> dict[str, tuple[Layer, ...]]:
        return {IMAGE: self.layers, **self.raster_params.label_layers()}

    def to_dict(self) -> dict[str, Any]:
        """A plain, editable copy, which every function that takes a config accepts."""
        return plain(self.model_dump())

    @field_validator("format_version")
    @classmethod
    def _check_version(cls, version: int) -> int:
        if version not in (4, 7):  # l5kit's vector examples say 7, and mean the same by our keys
            raise ValueError(f"must be 4, not {version}")
        return version

    @model_validator(mode="after")
    def _check_limits(self) -> Self:
        params = self.raster_params
        if params.raster_size is None or not (params.layers or _is_style(params.map_type)):
            return self  # none of our rasterizers will take it
        history = self.model_params.history_num_frames or 0
        width, height = params.raster_size
        for name, layers in self.rasters.items():
            channels = sum(len(channel_suffixes(layer, history)) for layer in layers)
            which = "layers" if name == IMAGE else f"labels.{name}"
            if channels > MAX_CHANNELS:
                raise ValueError(
                    f"{which} and history_num_frames make {channels} channels; "
                    f"the limit is {MAX_CHANNELS}"
                )
            if channels * width * height > MAX_RASTER_VALUES:
                raise ValueError(
                    f"raster_size {width}x{height} with {channels} channels is over the limit of "
                    f"{MAX_RASTER_VALUES:,} values in a raster"
                )
        return self


def plain(value: Any) -> Any:
    """A copy made of dicts, lists and Python's own numbers."""
    if hasattr(value, "keys") and hasattr(value, "__getitem__"):
        return {key: plain(value[key]) for key in value}
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Sequence) and not isinstance(value, str | bytes):
        return [plain(item) for item in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value
