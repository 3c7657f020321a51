"""Plots, in scikit-learn's Display convention. They need the ``plot`` extra.

After plotting, each display has ``ax_`` and ``figure_``.
"""

from ._activations import ActivationDisplay
from ._curves import TrainingCurveDisplay
from ._explanations import ExplanationDisplay, FeatureImportanceDisplay
from ._network import NetworkDisplay

__all__ = [
    "ActivationDisplay",
    "ExplanationDisplay",
    "FeatureImportanceDisplay",
    "NetworkDisplay",
    "TrainingCurveDisplay",
]
