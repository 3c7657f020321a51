"""A fast, accurate neural network classifier for scikit-learn, written in NumPy."""

from ._classifier import ShallowNetClassifier
from .activations import list_activations, register_activation
from .preprocessing import TableEncoder

__version__ = "0.2.0"
__all__ = ["ShallowNetClassifier", "TableEncoder", "list_activations", "register_activation"]
