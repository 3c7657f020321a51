"""Predictions of a Model: in chunks, in the input's precision, and safe across threads."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy.special import logsumexp

from .._base.arrays import Array, Matrix, rows_within, slices
from .._base.links import row_probabilities
from .._base.sparse_batch import WIDE, narrowed
from .._base.threads import NEVER_THREADED, in_parallel, threads_for
from .._columns.sparse import SparseEncoding
from .._columns.tables import Table
from .model import Model
from .network import Network
from .passes import Passes

_SAFE_LOGIT = 1e30
#: A thread takes so many rows at a time, or fewer if their outputs would pass so many cells.
_SLAB_ROWS, _SLAB_CELLS = 2**15, 2**19


class Predictor:
    """Caches a model's weights in each precision, and buffers."""

    def __init__(self, model: Model) -> None:
        self._model, self._labels, self._link = model, model.labels, model.link
        self._first, self._votes = model.members[0], model.votes
        self._n_weights = max(member.network.n_weights for member in model.members)
        self._is_small = (
            len(model.members) == 1
            and self._n_weights <= NEVER_THREADED
            and len(model.labels.classes) <= 64
            and not (model.labels.multilabel or isinstance(model.encoding, SparseEncoding))
        )
        self._networks: dict[Any, list[Network]] = {}
        self._revision = self._first.revision
        # A thread takes a set of buffers for as long as it predicts; pop and append are atomic.
        self._idle: dict[Any, list[list[Passes]]] = {np.float32: [], np.float64: []}

    def _borrow(self, dtype: Any) -> list[Passes]:
        """Return each member's buffers. Give them back to ``_idle``."""
        members = self._model.members
        if self._revision != self._first.revision:  # training has changed the weights in place
            for networks in list(self._networks.values()):
                for network, member in zip(networks, members, strict=True):
                    if network is not member.network:
                        network.values[...] = member.network.values
            self._revision = self._first.revision
        try:
            return self._idle[dtype].pop()
        except IndexError:
            if dtype not in self._networks:
                own = [member.network for member in members]
                self._networks[dtype] = [
                    n if n.values.dtype == dtype else n.copy(dtype) for n in own
                ]
            return [Passes(network) for network in self._networks[dtype]]

    def _outputs(self, chunk: Matrix, dtype: Any, layer: int) -> list[Array]:
        """Return a layer's output in each member."""
        networks = [member.network for member in self._model.members]
        if networks[0].takes_sparse(chunk) and chunk.shape[1] >= max(WIDE, 16 * chunk.nnz):
            # A few rows touch few weights, and a copy of all in this precision would cost more.
            touched = np.unique(np.append(chunk.indices, np.int32(0)))
            chunk = narrowed(chunk, touched)
            return [Passes(n.restricted_to(touched, dtype)).outputs(chunk, layer) for n in networks]
        passes = self._borrow(dtype)
        outputs = [each.outputs(chunk, layer) for each in passes]
        self._idle[dtype].append(passes)
        return outputs

    def _chunks(self, table: Table, layer: int) -> Iterator[Matrix]:
        width = sum(member.network.nodes[layer].n_outputs for member in self._model.members)
        size = max(16, rows_within(2**18, width))
        for chunk in self._model.encoding.chunks(table, table.precision):
            n_rows = chunk.shape[0]
            yield from [chunk] if n_rows <= size else (chunk[p] for p in slices(n_rows, size))

    def _map(self, table: Table, finish: Callable[[list[Array]], Array], layer: int = -1) -> Array:
        """Apply ``finish`` to each chunk's outputs of a layer, one array per member."""

        def of_slab(slab: Table) -> Array:
            with np.errstate(all="ignore"):
                return slab.gather(
                    finish([_finite(out) for out in self._outputs(chunk, table.precision, layer)])
                    for chunk in self._chunks(slab, layer)
                )

        if table.n_rows < 2 * _SLAB_ROWS:
            with threads_for(self._n_weights * min(table.n_rows, 256)):
                return of_slab(table)
        width = self._first.network.nodes[layer].n_outputs
        slabs = slices(table.n_rows, min(_SLAB_ROWS, rows_within(_SLAB_CELLS, width)))
        return table.gather(in_parallel(lambda rows: of_slab(table.take(rows)), slabs))

    def _row_logits(self, table: Table) -> list[float]:
        """The short path for one row: the same checks, but no chunks, and plain floats."""
        dtype, encoding = table.precision, self._model.encoding
        passes = self._borrow(dtype)
        row = passes[0].bound(1)
        with np.errstate(all="ignore"):
            row.x[...] = encoding.apply(encoding.read(table), dtype, table)
            row.forward()
        logits: list[float] = row.logits.tolist()[0]
        self._idle[dtype].append(passes)
        if not math.hypot(*logits) < _SAFE_LOGIT:
            _finite(np.array(logits, dtype))
        temperature = self._first.temperature
        return logits if temperature == 1 else [logit / temperature for logit in logits]

    def _takes_short_path(self, table: Table) -> bool:
        return table.n_rows == 1 and self._is_small and not hasattr(table.matrix, "indptr")

    def probabilities(self, table: Table) -> Array:
        if self._takes_short_path(table):
            return np.array(row_probabilities(self._row_logits(table)), table.precision, ndmin=2)
        return self._map(table, self._probabilities)

    def log_probabilities(self, table: Table) -> Array:
        return self._map(table, lambda logits: self._log_mean(self._both_classes(logits)))

    def scores(self, table: Table) -> Array:
        scores = self._map(table, lambda logits: self.blend(self._tempered(logits)))
        return scores[:, 0] if self._labels.n_outputs == 1 else scores

    def classes(self, table: Table) -> Array:
        labels = self._labels

        def chosen(logits: list[Array]) -> Array:
            return labels.decode(labels.choose(self.blend(self._tempered(logits))))

        if self._takes_short_path(table):
            return labels.decode(labels.choose(np.array([self._row_logits(table)])))
        return self._map(table, chosen)

    def hidden(self, table: Table, layer: int) -> Array:
        return self._map(table, np.hstack, layer)

    def _tempered(self, logits: list[Array]) -> list[Array]:
        pairs = zip(logits, self._model.members, strict=True)
        return [z if m.temperature == 1 else z * (1 / m.temperature) for z, m in pairs]

    def _both_classes(self, logits: list[Array]) -> list[Array]:
        """Return the tempered logits, with a column for each of two classes."""
        tempered = self._tempered(logits)
        if self._labels.n_outputs > 1:
            return tempered
        return [np.concatenate([-z.T, z.T]).T for z in tempered]

    def _probabilities(self, logits: list[Array]) -> Array:
        parts = [self._link.class_probabilities(z) for z in self._both_classes(logits)]
        if len(parts) == 1:
            return parts[0]
        return np.asarray(sum(p * vote for p, vote in zip(parts, self._votes, strict=True)))

    def _log_mean(self, tempered: list[Array]) -> Array:
        """Return the logarithm of the members' mean probability."""
        parts = [self._link.log_probabilities(z) for z in tempered]
        if len(parts) == 1:
            return parts[0]
        weighted = [p + math.log(vote) for p, vote in zip(parts, self._votes, strict=True)]
        return np.asarray(logsumexp(weighted, 0))

    def blend(self, tempered: list[Array]) -> Array:
        """Return logits that give the mean of the members' probabilities."""
        if len(tempered) == 1:
            return tempered[0]
        log_mean = self._log_mean(tempered)
        if self._labels.softmax:
            return log_mean
        return np.asarray(log_mean - self._log_mean([-z for z in tempered]))


def _finite(outputs: Array) -> Array:
    # The margin keeps the differences of tempered logits finite too.
    if not np.abs(outputs).max() < np.finfo(outputs.dtype).max / 1e4:
        raise ValueError(
            "The net's output overflowed or is NaN: X holds values far beyond those in training, "
            "or a custom activation is undefined there."
        )
    return outputs
