"""The drawing back ends. They know shapes, not lanes or cars."""

import torch

from bevraster.kernels.overlay import rasterize

# Not a bound in pyproject.toml, under which pip would replace the user's torch.
if torch.__version__ < "2.3":
    raise ImportError(f"bevraster needs torch 2.3 or later, not {torch.__version__}")

__all__ = ["rasterize"]
