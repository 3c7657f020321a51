"""The top of a net in training: its labels, their link, and the loss."""

from dataclasses import dataclass

from numpy.typing import DTypeLike

from .._base.arrays import Array
from .._base.links import LINKS, Link
from .._columns.labels import Labels
from ..losses import Loss


@dataclass
class Output:
    """``prior`` is each output's mean target."""

    labels: Labels
    loss: Loss
    prior: Array

    @property
    def link(self) -> Link:
        return LINKS[self.labels.softmax]

    def training_targets(self, codes: Array, dtype: DTypeLike) -> Array:
        targets = self.labels.targets(codes, dtype)
        self.loss.soften(targets, self.labels.softmax, self.prior)
        return targets

    def losses(self, logits: Array, targets: Array) -> Array:
        return self.loss.value(logits, targets, self.labels.softmax)
