"""Each column's share of a decision: integrated gradients (Sundararajan et al., 2017).

The path runs from the neutral row, whose encoded inputs are all zero, to the row itself. An input's
share is its value times the mean slope of the logit along that path.
"""

from collections.abc import Iterable, Iterator
from functools import reduce

import numpy as np
from scipy import sparse
from scipy.special import softmax

from .._base.arrays import Array, Matrix, rows_within, slices
from .._base.threads import one_thread
from .._columns.tables import Table
from ..activations import ActivationFunction
from ..layers import Dense
from .model import Model
from .network import Network
from .passes import Passes
from .prediction import Predictor

#: The points on the path, where slopes have no closed form.
_POINTS, _FEW_POINTS = 32, 3


class _Path:
    """One net's slopes between row 0 of ``x``, which is neutral, and each row."""

    def __init__(self, network: Network, x: Array, n_points: int) -> None:
        self._x, self._n_points = x, n_points
        self._pass = batch = Passes(network, "inspect").bound(len(x))
        batch.x[...] = x
        batch.forward()
        self.logits = batch.logits.copy()
        pairs = zip((node.layer for node in network.nodes), batch.layers, strict=True)
        active = [(layer, io) for layer, io in pairs if not layer.training_only]
        # In a stack of Dense layers each unit has its secant: exact for one hidden layer, and
        # DeepLIFT's rule (Shrikumar et al., 2017) for more.
        self._secants = None
        if all(type(layer) is Dense for layer, _ in active):
            self._secants = [
                (io.weights[0], _secant(vars(layer)["activation"], io.z, io.out))
                for layer, io in active
            ]

    def slopes(self, d_logits: Array) -> Array:
        """Return the mean gradient of ``d_logits . logits`` by the input."""
        if self._secants is not None:
            for W, secant in reversed(self._secants):
                d_logits = (d_logits if secant is None else d_logits * secant) @ W.T
            return d_logits
        batch, total = self._pass, np.zeros_like(self._x)
        for point in range(self._n_points):
            np.multiply(self._x, (point + 0.5) / self._n_points, batch.x)
            batch.forward()
            batch.d_logits[...] = d_logits
            batch.backward()
            total += batch.d_x
        return total / self._n_points


def _secant(g: ActivationFunction | None, Z: Array | None, A: Array) -> Array | None:
    """``(g(z) - g(z0)) / (z - z0)``, or the tangent where ``z`` is all but ``z0``."""
    if g is None or Z is None:
        return None
    run, secant = Z - Z[0], np.empty_like(Z)
    secant[...] = g.derivative(Z[:1].copy())
    np.divide(A - A[0], run, secant, where=np.abs(run) > np.finfo(Z.dtype).eps ** 0.6)
    return secant


class _Reasons:
    """The shares of ``columns`` in the decisions on some encoded rows; other columns have none."""

    def __init__(self, model: Model, networks: list[Network], x: Matrix, n_points: int) -> None:
        self._model, owners = model, model.encoding.owners
        self._mixing = model.encoding.mixing
        inputs = np.arange(x.shape[1])
        if sparse.issparse(x):
            if networks[0].takes_sparse(x):
                inputs = np.zeros(1, np.intp) if self._mixing is None else self._mixing[0]
                inputs = np.union1d(x.indices.astype(np.intp), inputs.astype(np.intp))
                networks = [network.restricted_to(inputs, x.dtype) for network in networks]
                x = sparse.csr_array(
                    (x.data, inputs.searchsorted(x.indices), x.indptr), (x.shape[0], len(inputs))
                )
            x = x.toarray()
        x = np.concatenate([np.zeros_like(x[:1]), x])
        self._paths = [_Path(network, x, n_points) for network in networks]
        members = model.members
        self.logits = [p.logits / m.temperature for p, m in zip(self._paths, members, strict=True)]
        self._x = x.copy()
        if self._mixing is not None:  # else correlated columns would take each other's credit
            self._mixed = inputs.searchsorted(self._mixing[0])
            self._x[:, self._mixed] = (
                x[:, self._mixed] @ np.linalg.inv(self._mixing[1] * np.ones(1)).T
            )
        self._order = np.argsort(owners[inputs], kind="stable")
        self.columns, self._starts = np.unique(owners[inputs][self._order], return_index=True)

    def shares(self, d_logits: list[Array]) -> Array:
        """Return rows x columns, given the gradient by each member's tempered logits."""
        parts = zip(self._paths, d_logits, self._model.members, strict=True)
        slopes = reduce(np.add, (path.slopes(d / m.temperature) for path, d, m in parts))
        if self._mixing is not None:
            slopes[:, self._mixed] = slopes[:, self._mixed] @ self._mixing[1]
        slopes *= self._x
        return np.asarray(np.add.reduceat(slopes[1:, self._order], self._starts, 1))


def _blend_slopes(model: Model, logits: list[Array]) -> Iterator[list[Array]]:
    """Yield, output by output, the mean gradient of the decision by each member's logits."""
    n_rows, n_outputs = logits[0].shape
    if len(logits) == 1:
        for output in range(n_outputs):
            yield [np.broadcast_to(np.arange(n_outputs) == output, (n_rows, n_outputs)) * 1.0]
        return
    points, weights = np.polynomial.legendre.leggauss(8)
    ends = np.array(logits)
    z = ends[:, :1] + np.multiply.outer((points + 1) / 2, ends - ends[:, :1])
    log_votes = np.log(model.votes)[:, None, None]

    def probabilities_and_blame(z: Array) -> tuple[Array, Array]:
        """Each is shaped points x members x rows x outputs."""
        log_p = model.link.log_probabilities(z.reshape(-1, n_outputs)).reshape(z.shape)
        return np.exp(log_p), softmax(log_p + log_votes, 1) * weights[:, None, None, None] / 2

    p, blame = probabilities_and_blame(z)
    if not model.labels.softmax:  # the decision is log(P) - log(1 - P)
        slopes = (blame * (1 - p) + probabilities_and_blame(-z)[1] * p).sum(0)
    for output in range(n_outputs):
        own = np.arange(n_outputs) == output
        if model.labels.softmax:  # the decision is log(P)
            yield list((blame[..., output, None] * (own - p)).sum(0))
        else:
            yield list(slopes * own)


def _pieces(model: Model, chunks: Iterable[Matrix]) -> Iterator[Matrix]:
    network = model.members[0].network
    for chunk in chunks:
        size = 64 if network.takes_sparse(chunk) else rows_within(2**17, max(network.widths))
        yield from (chunk[rows] for rows in slices(chunk.shape[0], min(size, 512)))


def explain(model: Model, table: Table) -> tuple[Array, Array]:
    """Return the shares, rows x columns x outputs, and the neutral row's decision."""
    networks = [member.network.copy(np.float64) for member in model.members]
    values = np.zeros((table.n_rows, table.n_columns, model.labels.n_outputs))
    blend, done = Predictor(model).blend, 0
    with one_thread(), np.errstate(all="ignore"):
        for x in _pieces(model, model.encoding.chunks(table, np.float64)):
            reasons = _Reasons(model, networks, x, _POINTS)
            decisions, rows = blend(reasons.logits), slice(done, done + x.shape[0])
            for output, d_logits in enumerate(_blend_slopes(model, reasons.logits)):
                distance = decisions[1:, output] - decisions[0, output]
                values[rows, reasons.columns, output] = _closed(reasons.shares(d_logits), distance)
            done = rows.stop
    return values, decisions[0]


def _closed(shares: Array, distance: Array) -> Array:
    """Spread what the points on the path have missed over the columns, by their sizes."""
    sizes = np.abs(shares)
    missed, total = distance - shares.sum(1), sizes.sum(1)
    if not np.abs(missed).sum() <= 0.5 * total.sum() + 1e-9:
        raise ValueError(
            "The slopes of this net do not add up to its decisions. X holds values far beyond "
            "those in training, or a custom layer's backward step is wrong where io.training is "
            "False."
        )
    return np.asarray(shares + sizes * (missed / np.where(total, total, 1))[:, None])


def add_importances(model: Model, rows: Matrix, weight: float) -> None:
    """Add the mean size of each column's share in these rows, times ``weight``."""
    networks, n_outputs = [member.network for member in model.members], model.labels.n_outputs
    found, done = [], 0
    for x in _pieces(model, [rows]):
        # The rows take turns at the outputs, so that one backward pass samples them all.
        turns = (np.arange(-1, x.shape[0]) + done) % n_outputs
        d_logits = (np.arange(n_outputs) == turns[:, None]).astype(x.dtype)
        if model.labels.softmax:
            d_logits -= 1 / n_outputs  # a shift of all logits changes nothing
        reasons = _Reasons(model, networks, x, _FEW_POINTS)
        shares = reasons.shares([d_logits * vote for vote in model.votes])
        found.append((reasons.columns, np.abs(shares).sum(0)))
        done += x.shape[0]
    if model.importances is None:
        model.importances = np.zeros(model.encoding.n_columns, np.float32)
    for columns, sizes in found:
        model.importances[columns] += np.where(np.isfinite(sizes), sizes * (weight / done), 0)
