"""Layers of the hidden stack. Every buffer is shaped rows x units."""

from ._containers import Residual, Sequential
from ._dense import Activation, Dense, PReLU
from ._layer import Buffers, Layer, Parameter
from ._noise import Dropout, GaussianNoise
from ._normalization import BatchNormalization, LayerNormalization

__all__ = [
    "Activation",
    "BatchNormalization",
    "Buffers",
    "Dense",
    "Dropout",
    "GaussianNoise",
    "Layer",
    "LayerNormalization",
    "PReLU",
    "Parameter",
    "Residual",
    "Sequential",
]
