"""Each column's share of a decision: its encoded inputs times their mean slopes."""

from collections.abc import Iterable, Iterator
from functools import reduce

import numpy as np
from scipy import sparse
from scipy.special import softmax

from .._base.arrays import Array, Matrix, rows_within, slices
from .._base.sparse_batch import narrowed
from .._base.threads import one_thread
from .._columns.table_encoding import TableEncoding
from .._columns.tables import Table
from .model import Model
from .network import Network
from .prediction import Predictor
from .slopes import Path, is_dense_stack

#: The points on the path, where slopes have no closed form.
_POINTS, _FEW_POINTS = 32, 3
#: Fewer rows tell too little of the spreads, and more columns would swell a saved model.
_SPREAD_ROWS, _SPREAD_COLUMNS = 32, 128
_SLOPE_ROWS, _MOST_SLOPE_ROWS = 24, 512


class _Inputs:
    """Some encoded rows, after a row of zeros, and how their inputs belong to ``columns``.

    Of wide sparse rows, only the inputs that they touch are kept, in ``x`` and in ``networks``.
    """

    def __init__(
        self, model: Model, networks: list[Network], x: Matrix, among: Matrix = None
    ) -> None:
        """Inputs that the rows ``among`` touch are kept too."""
        self._mixing, inputs = model.encoding.mixing, np.arange(x.shape[1])
        if sparse.issparse(x):
            if networks[0].takes_sparse(x):
                inputs = np.zeros(1, np.intp) if self._mixing is None else self._mixing[0]
                inputs = np.union1d(
                    (x if among is None else among).indices.astype(np.intp), inputs.astype(np.intp)
                )
                networks = [network.restricted_to(inputs, x.dtype) for network in networks]
                x = narrowed(x, inputs)
            x = x.toarray()
        self.places = inputs
        self.networks, self.x = networks, np.concatenate([np.zeros_like(x[:1]), x])
        #: The inputs before their decorrelation, or correlated columns would share their credit.
        self.unmixed = x.copy()
        if self._mixing is not None:
            self._mixed = inputs.searchsorted(self._mixing[0])
            inverse = np.linalg.inv(self._mixing[1].astype(np.float64))
            self.unmixed[:, self._mixed] = x[:, self._mixed] @ inverse.T
        owners = model.encoding.owners[inputs]
        self._order = np.argsort(owners, kind="stable")
        self.columns, self._starts = np.unique(owners[self._order], return_index=True)

    def by_column(self, slopes: Array, values: Array) -> Array:
        """Sum ``slopes * values`` over each column's inputs. The values are unmixed ones."""
        slopes = slopes.copy()
        if self._mixing is not None:
            slopes[:, self._mixed] = slopes[:, self._mixed] @ self._mixing[1]
        slopes *= values
        return np.asarray(np.add.reduceat(slopes[:, self._order], self._starts, 1))

    def spreads(self, network: Network) -> Array | None:
        """Return each column's part of the deviation of each first unit, as Member keeps it."""
        W = network.penalised[0].of(network.values)
        Z = self.x[1:] @ W
        deviations = np.sqrt(np.einsum("ij,ij->j", Z, Z) / len(Z)) + 1e-12
        covariances = Z.T @ self.unmixed / (len(Z) * deviations[:, None])
        spreads = self.by_column(W.T, covariances).T.astype(np.float16)
        return spreads if np.isfinite(spreads).all() else None


class _Reasons:
    """The shares of the columns of some inputs in the members' decisions."""

    def __init__(self, model: Model, inputs: _Inputs, n_points: int) -> None:
        self._inputs, self._sharpness = inputs, [1 / m.temperature for m in model.members]
        self._paths = [
            Path(network, inputs.x, n_points, member.spreads)
            for network, member in zip(inputs.networks, model.members, strict=True)
        ]
        self.logits = [p.logits * s for p, s in zip(self._paths, self._sharpness, strict=True)]

    def shares(self, d_logits: list[Array], sizes: Array | None = None) -> Array:
        """Return rows x columns, given the gradient by each member's tempered logits.

        ``sizes`` stand in for the inputs of every row.
        """
        parts = zip(self._paths, d_logits, self._sharpness, strict=True)
        slopes, rests = zip(*(path.slopes(d * s) for path, d, s in parts), strict=True)
        shares = self._inputs.by_column(
            reduce(np.add, slopes)[1:], self._inputs.unmixed if sizes is None else sizes
        )
        return np.asarray(shares + sum(rests))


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
    """Return the shares, rows x columns x outputs, and the background's decision."""
    networks = [member.network.copy(np.float64) for member in model.members]
    values = np.zeros((table.n_rows, table.n_columns, model.labels.n_outputs))
    blend, done = Predictor(model).blend, 0
    with one_thread(), np.errstate(all="ignore"):
        for x in _pieces(model, model.encoding.chunks(table, np.float64)):
            inputs = _Inputs(model, networks, x)
            reasons = _Reasons(model, inputs, _POINTS)
            decisions, rows = blend(reasons.logits), slice(done, done + x.shape[0])
            for output, d_logits in enumerate(_blend_slopes(model, reasons.logits)):
                distance = decisions[1:, output] - decisions[0, output]
                values[rows, inputs.columns, output] = _closed(reasons.shares(d_logits), distance)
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


def _keeps_spreads(model: Model, x: Matrix) -> bool:
    is_centred = isinstance(model.encoding, TableEncoding)
    return is_centred and x.shape[0] >= _SPREAD_ROWS and model.encoding.n_columns <= _SPREAD_COLUMNS


def add_importances(model: Model, rows: Matrix, weight: float) -> None:
    """Add the mean size of each column's share in these rows, times ``weight``.

    The rows also become the background of explanations.
    """
    networks, n_outputs = [member.network for member in model.members], model.labels.n_outputs
    found, done, among, sizes = [], 0, None, None
    if sparse.issparse(rows):  # the sizes of the inputs from all rows, and the slopes from a few
        count = min(max(_SLOPE_ROWS, n_outputs), _MOST_SLOPE_ROWS)  # a turn for each output
        among, rows = rows, rows[np.arange(count) * rows.shape[0] // count]
    for x in _pieces(model, [rows]):
        # The rows take turns at the outputs, so that one backward pass samples them all.
        turns = (np.arange(-1, x.shape[0]) + done) % n_outputs
        d_logits = (np.arange(n_outputs) == turns[:, None]).astype(x.dtype)
        if model.labels.softmax:
            d_logits -= 1 / n_outputs  # a shift of all logits changes nothing
        inputs = _Inputs(model, networks, x, among)
        if among is not None:
            places = inputs.places.searchsorted(among.indices)
            sizes = np.bincount(places, np.abs(among.data), len(inputs.places)) / among.shape[0]
        if not done and _keeps_spreads(model, x):
            for member in model.members:
                if is_dense_stack(member.network) and len(member.network.penalised) > 1:
                    member.spreads = inputs.spreads(member.network)
        shares = _Reasons(model, inputs, _FEW_POINTS).shares(
            [d_logits * vote for vote in model.votes], sizes
        )
        found.append((inputs.columns, np.abs(shares).sum(0)))
        done += x.shape[0]
    if model.importances is None:
        model.importances = np.zeros(model.encoding.n_columns, np.float32)
    for columns, sums in found:
        model.importances[columns] += np.where(np.isfinite(sums), sums * (weight / done), 0)
