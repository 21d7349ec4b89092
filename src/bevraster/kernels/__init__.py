"""The drawing back ends. They know shapes, not lanes or cars."""

from bevraster.kernels.overlay import rasterize

__all__ = ["rasterize"]
