"""Bird's-eye rasters for motion prediction: geometry in the workers, pixels on the device."""

from importlib.metadata import version as _version

from bevraster import kernels, transforms
from bevraster.configs.load import load_config
from bevraster.datasets.av2.dataset import Argoverse2Dataset
from bevraster.datasets.collate import collate
from bevraster.datasets.interaction.dataset import InteractionDataset
from bevraster.datasets.lyft.agents import AgentDataset
from bevraster.datasets.lyft.ego import EgoDataset
from bevraster.datasets.nuscenes.dataset import NuScenesDataset
from bevraster.datasets.own import SceneDataset
from bevraster.datasets.scenarionet.dataset import ScenarioNetDataset
from bevraster.datasets.waymo.dataset import WaymoDataset
from bevraster.l5kit_patch import patch_l5kit
from bevraster.loader import RasterLoader
from bevraster.occupancy import occupancy_flow
from bevraster.pictures import show_batch
from bevraster.rasterizers import GPURasterizer, build_rasterizer
from bevraster.resizing import ProgressiveResizing
from bevraster.scenes.map import Map
from bevraster.scenes.scene import Scene
from bevraster.sim.rasterizer import SimRasterizer

__version__ = _version("bevraster")

__all__ = [
    "AgentDataset",
    "Argoverse2Dataset",
    "EgoDataset",
    "GPURasterizer",
    "InteractionDataset",
    "Map",
    "NuScenesDataset",
    "ProgressiveResizing",
    "RasterLoader",
    "ScenarioNetDataset",
    "Scene",
    "SceneDataset",
    "SimRasterizer",
    "WaymoDataset",
    "build_rasterizer",
    "collate",
    "kernels",
    "load_config",
    "occupancy_flow",
    "patch_l5kit",
    "show_batch",
    "transforms",
]
