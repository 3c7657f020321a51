"""One step of backpropagation, array by array."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from ._base.arrays import Array
from ._classifier import ShallowNetClassifier
from ._columns.labels import as_labels
from ._columns.schema import checked_table
from ._network.passes import Passes
from ._summary import aligned_lines

__all__ = ["LayerTrace", "Trace", "trace"]

_ARRAYS = "Z", "A", "dZ", "dW", "db"


@dataclass(repr=False)
class LayerTrace:
    """What one Dense layer computed for m rows. It prints as a table.

    Attributes
    ----------
    name
        The layer's number among the Dense layers, from 1, and its activation.
    Z, A
        ``Z = A[l-1] W + b`` and ``A = g(Z)``, rows x units.
    dZ
        The gradient of each row's own loss by its ``Z``.
    dW, db
        ``A[l-1]^T dZ / m`` and the column means of ``dZ``. ``db`` is None without a bias.
    """

    name: str
    Z: Array
    A: Array
    dZ: Array
    dW: Array
    db: Array | None

    def __repr__(self) -> str:
        rows = []
        for name in _ARRAYS:
            if (array := getattr(self, name)) is not None:
                text = np.array2string(array, 200, 4, True, threshold=100, floatmode="fixed")
                first, *others = text.splitlines()
                rows += [(name, str(array.shape), first), *(("", "", line) for line in others)]
        return "\n".join([self.name, *aligned_lines(rows, "><<")])


class Trace(list[LayerTrace]):
    """A list with a `LayerTrace` for each Dense layer, the output layer last."""

    def __repr__(self) -> str:
        return "\n\n".join(map(repr, self))


def trace(net: ShallowNetClassifier, X: Any, y: Any) -> Trace:
    """Run the net's own forward and backward pass on one batch, and return the arrays.

    The passes are in float64, without noise, and leave the net as it is. The loss is the net's own,
    before any temperature, and without smoothing, weights or penalty. For the cross-entropy, the
    output layer's ``dZ`` is ``A - Y``.
    """
    model = net._fitted()
    if len(model.members) > 1:
        raise ValueError("trace takes one net. Of an ensemble, pass one of its estimators_.")
    table, labels = checked_table(net, X), model.labels
    targets = labels.targets(labels.encode(as_labels(y, table.n_rows)), np.float64)
    chunks = model.encoding.chunks(table, np.float64)
    batch = Passes(model.members[0].network.copy(np.float64), "inspect").bound(table.n_rows)
    batch.x[...] = table.gather(x.toarray() if sparse.issparse(x) else x for x in chunks)
    batch.forward()
    net._resolver()("loss", net.loss).gradient(
        batch.logits, targets, labels.softmax, batch.d_logits
    )
    batch.backward()

    result, m = Trace(), table.n_rows
    buffers = [io for top in batch.layers for io in top.walk()]
    for node, io in zip(model.members[0].network.walk(), buffers, strict=True):
        if io.z is None:
            continue
        activation, A = getattr(getattr(node.layer, "activation", None), "name", "linear"), io.out
        if io is buffers[-1]:
            activation, A = model.link.name, np.exp(model.link.log_probabilities(io.z))
        dW, *db = (gradient / m for gradient in io.d_weights)
        arrays = (np.array(array, order="C") for array in (io.z, A, io.d_out, dW))
        name = f"Layer {len(result) + 1} ({activation})"
        result.append(LayerTrace(name, *arrays, db=db[0] if db else None))  # type: ignore[misc]
    return result
