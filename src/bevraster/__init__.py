from bevraster.configs.load import load_config
from bevraster.datasets.av2.dataset import Argoverse2Dataset
from bevraster.datasets.collate import collate
from bevraster.datasets.lyft.datasets import AgentDataset, EgoDataset
from bevraster.datasets.waymo.dataset import WaymoDataset
from bevraster.l5kit_patch import patch_l5kit
from bevraster.rasterizers import GPURasterizer, build_rasterizer
