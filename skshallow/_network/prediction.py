"""Predictions of a Model: in chunks, in the input's precision, and safe across threads."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy.special import logsumexp

from .._base.arrays import Array, Matrix, rows_within, slices
from .._base.links import log_probabilities, training_probabilities
from .._base.threads import NEVER_THREADED, threads_for
from .._columns.sparse import SparseEncoding
from .._columns.tables import Table
from .model import Model
from .network import Evaluator, Network, Workspace

_SAFE_LOGIT = 1e30


class Predictor:
    """Caches a model's weights in each precision, and buffers."""

    def __init__(self, model: Model) -> None:
        self._model, self._labels = model, model.labels
        self._n_weights = model.members[0].network.n_weights
        self._is_small = (
            len(model.members) == 1
            and self._n_weights <= NEVER_THREADED
            and len(model.labels.classes) <= 64
            and not (model.labels.multilabel or isinstance(model.encoding, SparseEncoding))
        )
        self._networks: dict[Any, list[Network]] = {}
        # A thread takes a set of buffers for as long as it predicts; pop and append are atomic.
        self._idle: dict[Any, list[list[Evaluator]]] = {np.float32: [], np.float64: []}
        self._idle_rows: dict[Any, list[Workspace]] = {np.float32: [], np.float64: []}
        self.refresh()

    def refresh(self) -> None:
        """Catch up, after training has changed the model in place."""
        members = self._model.members
        self._sharpness = [1 / member.temperature for member in members]
        for networks in self._networks.values():
            for network, member in zip(networks, members, strict=True):
                if network is not member.network:
                    network.values[...] = member.network.values

    def _in_precision(self, dtype: Any) -> list[Network]:
        if dtype not in self._networks:
            networks = [member.network for member in self._model.members]
            self._networks[dtype] = [
                net if net.values.dtype == dtype else net.copy(dtype) for net in networks
            ]
        return self._networks[dtype]

    def _chunks(self, table: Table, layer: int) -> Iterator[Matrix]:
        widths = self._model.members[0].network.widths
        size = max(16, rows_within(2**18, widths[layer] * len(self._sharpness)))
        for chunk in self._model.encoding.chunks(table, table.precision):
            n_rows = chunk.shape[0]
            yield from [chunk] if n_rows <= size else (chunk[p] for p in slices(n_rows, size))

    def _map(self, table: Table, finish: Callable[[list[Array]], Array], layer: int = -1) -> Array:
        """Apply ``finish`` to each chunk's outputs of a layer, one array per member."""
        dtype = table.precision
        try:
            evaluators = self._idle[dtype].pop()
        except IndexError:
            evaluators = [Evaluator(network) for network in self._in_precision(dtype)]
        position = layer if layer < 0 else layer + 1
        with threads_for(self._n_weights * min(table.n_rows, 256)), np.errstate(all="ignore"):
            result = table.gather(
                finish([_finite(evaluate(chunk, layer)) for evaluate in evaluators])
                for chunk in self._chunks(table, position)
            )
        self._idle[dtype].append(evaluators)
        return result

    @np.errstate(all="ignore")
    def _row_logits(self, table: Table) -> list[float]:
        """The short path for one row: the same checks, but no chunks, and plain floats."""
        dtype, encoding = table.precision, self._model.encoding
        row = encoding.apply(encoding.read(table), dtype, table)
        idle = self._idle_rows[dtype]
        try:
            work = idle.pop()
        except IndexError:
            work = Workspace(self._in_precision(dtype)[0], 1)
        work.features[...] = row
        work.forward()
        logits: list[float] = work.logits.tolist()[0]
        idle.append(work)
        if not math.hypot(*logits) < _SAFE_LOGIT:
            _finite(np.array(logits, dtype))
        sharpness = self._sharpness[0]
        return logits if sharpness == 1 else [logit * sharpness for logit in logits]

    def _takes_short_path(self, table: Table) -> bool:
        return table.n_rows == 1 and self._is_small and not hasattr(table.matrix, "indptr")

    def probabilities(self, table: Table) -> Array:
        if not self._takes_short_path(table):
            return self._map(table, self._probabilities)
        logits = self._row_logits(table)
        if len(logits) == 1:
            logits.insert(0, 0.0)
        top, exp = max(logits), math.exp
        powers = [exp(logit - top) for logit in logits]
        total = sum(powers)
        return np.array([power / total for power in powers], table.precision, ndmin=2)

    def log_probabilities(self, table: Table) -> Array:
        return self._map(table, lambda logits: self._mean_log(self._both_classes(logits)))

    def scores(self, table: Table) -> Array:
        scores = self._map(table, self._scores)
        return scores[:, 0] if self._labels.n_outputs == 1 else scores

    def classes(self, table: Table) -> Array:
        labels = self._labels
        if self._takes_short_path(table):
            return labels.decode(labels.choose(np.array([self._row_logits(table)])))
        return self._map(table, lambda logits: labels.decode(labels.choose(self._scores(logits))))

    def hidden(self, table: Table, layer: int) -> Array:
        return self._map(table, np.hstack, layer)

    def _tempered(self, logits: list[Array]) -> list[Array]:
        return [z if s == 1 else z * s for z, s in zip(logits, self._sharpness, strict=True)]

    def _both_classes(self, logits: list[Array]) -> list[Array]:
        """Return the tempered logits, with a column for each of two classes."""
        tempered = self._tempered(logits)
        if self._labels.n_outputs > 1:
            return tempered
        return [np.concatenate([-z.T, z.T]).T for z in tempered]

    def _probabilities(self, logits: list[Array]) -> Array:
        parts = self._both_classes(logits)
        for part in parts:
            if self._labels.softmax:
                training_probabilities(part, part, True)
            else:
                # 1 / (1 + exp(-z)) is exact for small probabilities too, unlike the tanh form.
                np.exp(np.negative(part, part), part)
                np.reciprocal(np.add(part, 1, part), part)
        mean: Array = parts[0] if len(parts) == 1 else np.mean(parts, 0)
        return mean

    def _mean_log(self, logits: list[Array]) -> Array:
        """Return the logarithm of the members' mean probability."""
        parts = [log_probabilities(z, self._labels.softmax) for z in logits]
        mean: Array = parts[0] if len(parts) == 1 else logsumexp(parts, 0) - math.log(len(parts))
        return mean

    def _scores(self, logits: list[Array]) -> Array:
        """Return logits that give the model's probabilities."""
        tempered = self._tempered(logits)
        if len(tempered) == 1:
            return tempered[0]
        log_mean = self._mean_log(tempered)
        if self._labels.softmax:
            return log_mean
        return np.asarray(log_mean - self._mean_log([-z for z in tempered]))


def _finite(outputs: Array) -> Array:
    # The margin keeps the differences of tempered logits finite too.
    if not np.abs(outputs).max() < np.finfo(outputs.dtype).max / 1e4:
        raise ValueError(
            "The net's output overflowed or is NaN: X holds values far beyond those in training, "
            "or a custom activation is undefined there."
        )
    return outputs
