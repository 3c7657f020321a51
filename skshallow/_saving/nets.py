"""The saved records of a model and its nets, and how to build them from those of format 1."""

import math
from collections.abc import Callable
from typing import Any

from .._base.arrays import Array
from .._network.footprint import Footprint
from .._network.model import Member, Model, OptimizerState
from .._network.network import Network, Node, Slot
from .._network.tally import Tally
from ..layers import Dense, Layer

RECORDS: tuple[type[Any], ...] = (
    Model,
    Member,
    OptimizerState,
    Network,
    Node,
    Slot,
    Tally,
    Footprint,
)


def _network(
    layers: list[Layer], widths: list[int], weight_shapes: Any, statistic_shapes: Any, values: Array
) -> Network:
    """Format 1 had a flat list of layers, and penalised the first array of each Dense one."""
    slots: list[list[Slot]] = []
    start = 0
    for shapes in weight_shapes + statistic_shapes:
        slots.append([])
        for shape in shapes:
            slots[-1].append(Slot(start, shape))
            start += math.prod(shape)
    nodes = []
    for index, layer in enumerate(layers):
        if isinstance(layer, Dense):
            W = slots[index][0]
            W.penalised, W.l1, W.l2, W.reads_input = True, layer.l1, layer.l2, index == 0
        arrays = slots[index], slots[len(layers) + index]
        nodes.append(Node(layer, widths[index], widths[index + 1], *arrays, []))
    return Network(nodes, values)


def _member(momentum: OptimizerState | None, **fields: Any) -> Member:
    validated = "val_loss" in fields["history"]
    monitor = "val_loss" if validated else "loss"
    return Member(**fields, state=momentum, monitor=monitor, yardstick=int(validated))


#: By a record's name in format 1: a function of its fields that returns today's record.
FROM_FORMAT_1: dict[str, Callable[..., Any]] = {
    "Network": _network,
    "Member": _member,
    "Momentum": OptimizerState,
}
