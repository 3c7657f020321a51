"""What a layer declares, and what it is given."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from .._base.arrays import Array, Step
from .._base.plugin import Plugin
from .._base.sparse_batch import SparseBatch
from ..initializers import Initializer


@dataclass(frozen=True)
class Parameter:
    """An array that the optimizer trains.

    Parameters
    ----------
    shape
        For a matrix, inputs x units.
    initializer
        A number to fill it with, or an initializer or its name. None takes the estimator's. An
        initializer draws a matrix, and starts a vector as it does a bias.
    penalised
        Whether ``alpha``, weight decay and column shrinkage act on it. A penalised matrix is one
        of ``coefs_``.
    l1, l2
        Add ``l1 * sum(|W|) + l2 * sum(W^2)`` to the loss. They need ``penalised``.
    """

    shape: tuple[int, ...]
    initializer: float | str | Initializer | None = None
    penalised: bool = False
    l1: float = 0.0
    l2: float = 0.0

    def __post_init__(self) -> None:
        if (self.l1 or self.l2) and not self.penalised:
            raise ValueError("A Parameter with l1 or l2 needs penalised=True.")


def nothing() -> None:
    """The step of a layer that has nothing to do."""


@dataclass
class Buffers:
    """The arrays that a layer is bound to. They are made once; write into them in place.

    Attributes
    ----------
    x, out
        The layer's input, which it must not change, and its output.
    d_out, d_x
        The gradient by ``out``, which is given, and by ``x``, which ``backward`` fills.
    weights, d_weights
        The arrays of `Layer.parameters`, then those of `Layer.initial_weights`; and their
        gradients, which ``backward`` fills.
    statistics
        The arrays of `Layer.initial_statistics`, which the layer may update while training.
    training
        False when predicting and explaining. Explaining calls ``backward`` too.
    needs_d_x
        False where nothing below needs a gradient, so that ``d_x`` may be skipped.
    rng
        The source of any randomness while training.
    children
        The buffers of `Layer.children`, already bound: call their ``forward`` and ``backward``.
    forward, backward
        The steps that `Layer.bind` returned.
    z, keeps_z
        Where a linear layer has its output before the activation, for `trace`; and whether that
        must outlast the activation.
    folded
        For a first layer with a matrix and a bias: ``x`` with a column of ones, ``[W; b]`` and
        its gradient.
    sparse
        For a first layer that `Layer.takes_sparse`: the sparse batch that stands for ``x``.
    """

    x: Array
    out: Array
    d_out: Array
    d_x: Array
    weights: list[Array]
    d_weights: list[Array]
    statistics: list[Array]
    training: bool
    needs_d_x: bool
    rng: np.random.Generator
    children: list["Buffers"] = field(default_factory=list)
    forward: Step = nothing
    backward: Step = nothing
    z: Array | None = None
    keeps_z: bool = False
    folded: tuple[Array, Array, Array] | None = None
    sparse: SparseBatch | None = None

    def walk(self) -> Iterator["Buffers"]:
        """Yield these buffers, and those of all layers inside."""
        yield self
        for child in self.children:
            yield from child.walk()


class Layer(Plugin):
    """Base class of layers: write `bind`, and whichever other method differs from the default."""

    #: Whether ``d_x`` and ``d_out`` may be one array, which saves a copy.
    in_place: ClassVar[bool] = False
    #: Whether the layer is left out when predicting.
    training_only: ClassVar[bool] = False
    #: Whether each child takes the output of the one before. Else each takes this layer's input.
    chained: ClassVar[bool] = False
    #: Whether `bind` heeds ``io.sparse``. A subclass with its own `bind` does not inherit this.
    takes_sparse: ClassVar[bool] = False

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "bind" in vars(cls):
            cls.takes_sparse = vars(cls).get("takes_sparse", False)

    def output_width(self, n_inputs: int) -> int:
        """Return the number of outputs. By default it is the number of inputs."""
        return n_inputs

    def parameters(self, n_inputs: int) -> list[Parameter]:
        """Declare the arrays that the optimizer trains."""
        return []

    def initial_weights(self, n_inputs: int, rng: np.random.Generator) -> list[Array]:
        """Return further arrays to train, with starting values of your own and no penalty."""
        return []

    def initial_statistics(self, n_inputs: int) -> list[Array]:
        """Return the arrays that the layer keeps up to date itself."""
        return []

    def children(self) -> Sequence["Layer"]:
        """Return the layers inside this one."""
        return []

    def bind(self, io: Buffers) -> tuple[Step, Step]:
        """Return ``(forward, backward)``, two functions without arguments that work on ``io``."""
        raise NotImplementedError
