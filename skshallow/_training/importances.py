"""feature_importances_, measured while the training rows are at hand."""

import numpy as np
from scipy import sparse

from .._base.arrays import Array, Matrix, rows_within
from .._base.threads import threads_for
from .._network.explanation import add_importances
from .._network.model import Model
from .data import Examples

_ROWS, _FEWEST_ROWS, _MULTIPLICATIONS = 512, 128, 2**25
#: One row is measured for so many that were trained on, which keeps the cost to a few percent.
_TRAINED = 64
#: A sparse column shows in few rows, so its size is taken from many.
_SPARSE_ROWS = 2**16
#: A stream measures when its batches have doubled in number, or after so many batches or rows.
_WAITING_BATCHES, _WAITING_ROWS = 512, 2**12
#: Of the batches in between, it samples one in so many.
_SAMPLED = 5


class Importances:
    """Collects encoded rows until they are worth a pass, and adds their importances to a model."""

    def __init__(self) -> None:
        self._waiting: list[Matrix] = []
        self._n_rows = 0

    def renew(self, model: Model, examples: Examples) -> None:
        """Measure after a fit, unless a warm start had too few rows to tell more than is known."""
        if model.importances is None or len(examples.rows) >= _FEWEST_ROWS:
            model.importances = None
            self.add(model, examples)

    def add(self, model: Model, examples: Examples) -> None:
        member = model.members[0]
        network, calls = member.network, member.epochs
        self._n_rows += len(examples.rows)
        now = self._n_rows >= _WAITING_ROWS or model.importances is None
        now = now or calls % _WAITING_BATCHES == 0 or calls.bit_count() == 1
        if not now and calls % _SAMPLED:
            return
        affordable = min(rows_within(_MULTIPLICATIONS, network.n_weights), member.rows // _TRAINED)
        most = min(_ROWS, max(_FEWEST_ROWS, affordable))
        if sparse.issparse(examples.encoded.matrix):
            most = _SPARSE_ROWS
        self._waiting += examples.encoded.chunks(_sample(examples, most))
        if now:
            x = _stacked(self._waiting)
            # Later rows count for more, since the net that saw them is nearer to today's.
            weight = model.tally.rows**2 - max(0, model.tally.rows - self._n_rows) ** 2
            self._waiting, self._n_rows = [], 0
            _measure(model, x[:: -(-x.shape[0] // most)], weight)


def _sample(examples: Examples, most: int) -> Array:
    """A quarter is drawn equally from the classes, or what marks a rare one would go unseen."""
    rows = examples.rows
    if len(rows) <= most or examples.codes.ndim == 2:
        return examples.sample(most).rows
    codes = examples.codes[rows]
    counts = np.bincount(codes)
    present, turns = np.flatnonzero(counts), np.arange(most // 4)
    classes = present[turns % len(present)]
    places = (counts.cumsum() - counts)[classes] + turns * counts[classes] // len(turns)
    balanced = rows[np.argsort(codes, kind="stable")[places]]
    mixed = np.concatenate([examples.sample(most - len(turns)).rows, balanced])
    return np.random.default_rng(0).permutation(mixed)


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
