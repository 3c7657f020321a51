"""feature_importances_, measured while the training rows are at hand."""

import numpy as np
from scipy import sparse

from .._base.arrays import Matrix, rows_within
from .._base.threads import threads_for
from .._network.explanation import add_importances
from .._network.model import Model
from .data import Examples

_ROWS, _FEWEST_ROWS, _MULTIPLICATIONS = 512, 128, 2**25
#: A stream measures when its batches have doubled in number, or after so many batches or rows.
_WAITING_BATCHES, _WAITING_ROWS = 512, 2**12
#: Of the batches in between, it samples one in so many.
_SAMPLED = 5


class Importances:
    """Collects encoded rows until they are worth a pass, and adds their importances to a model."""

    def __init__(self) -> None:
        self._waiting: list[Matrix] = []
        self._n_rows = 0

    def add(self, model: Model, examples: Examples, now: bool = False) -> None:
        network, calls = model.members[0].network, model.members[0].epochs
        self._n_rows += len(examples.rows)
        now = now or self._n_rows >= _WAITING_ROWS or model.importances is None
        now = now or calls % _WAITING_BATCHES == 0 or calls.bit_count() == 1
        if not now and calls % _SAMPLED:
            return
        most = min(_ROWS, max(_FEWEST_ROWS, rows_within(_MULTIPLICATIONS, network.n_weights)))
        self._waiting += examples.encoded.chunks(examples.sample(most).rows)
        if now:
            x = _stacked(self._waiting)
            # Later rows count for more, since the net that saw them is nearer to today's.
            weight = model.tally.rows**2 - max(0, model.tally.rows - self._n_rows) ** 2
            self._waiting, self._n_rows = [], 0
            _measure(model, x[:: -(-x.shape[0] // most)], weight)


def _stacked(parts: list[Matrix]) -> Matrix:
    if all(isinstance(part, np.ndarray) for part in parts):
        return np.concatenate(parts)
    return sparse.vstack(list(map(sparse.csr_array, parts)), "csr")


def _measure(model: Model, x: Matrix, weight: float) -> None:
    network = model.members[0].network
    with threads_for(network.n_weights * x.shape[0]), np.errstate(all="ignore"):
        try:
            add_importances(model, x, weight)
        except Exception:
            # A user's layer need not run backward outside training in order to be trained.
            if all(type(node.layer).__module__.startswith("skshallow.") for node in network.walk()):
                raise
