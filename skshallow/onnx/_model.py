"""A fitted classifier's nets and outputs as ONNX nodes."""

import numpy as np

from .._base.arrays import Array
from .._network.model import Model
from ._graph import Graph
from ._layers import convert_network, softplus


def _log_mean(g: Graph, logs: list[str], votes: list[float]) -> str:
    top = g("Max", *logs)
    total, *terms = (
        g("Mul", g("Exp", g("Sub", x, top)), v) for x, v in zip(logs, votes, strict=True)
    )
    for term in terms:
        total = g("Add", total, term)
    return g("Add", top, g("Log", total))


def _decision(g: Graph, model: Model, x: str) -> str:
    """Return what decision_function does, as a matrix."""
    voters = [(m, vote) for m, vote in zip(model.members, model.votes, strict=True) if vote]
    logits = [g("Div", convert_network(g, m.network, x), m.temperature) for m, _ in voters]
    votes = [vote for _, vote in voters]
    if len(model.members) == 1:
        return logits[0]
    if model.labels.softmax:
        return _log_mean(g, [g("LogSoftmax", z, axis=1) for z in logits], votes)
    yes = _log_mean(g, [g("Neg", softplus(g, g("Neg", z))) for z in logits], votes)
    return g("Sub", yes, _log_mean(g, [g("Neg", softplus(g, z)) for z in logits], votes))


def convert_model(g: Graph, model: Model, x: str, classes: Array, raw: bool) -> tuple[str, str]:
    """Return the labels and the probabilities, or with ``raw`` the scores, of encoded rows."""
    scores = _decision(g, model, x)
    if model.labels.n_outputs == 1 and not model.labels.multilabel:
        scores = g.beside([g("Neg", scores), scores])
    if model.labels.multilabel:
        labels = g.cast(g("Greater", scores, 0), np.int64)
    else:
        best = g("ArgMax", scores, axis=1, keepdims=0)
        labels = g("Gather", g.constant(classes, classes.dtype), best)
    if raw:
        return labels, scores
    if model.labels.softmax:
        return labels, g("Softmax", scores, axis=1)
    # ONNX Runtime's Sigmoid is a fit that wavers, and loses small probabilities.
    return labels, g("Reciprocal", g("Add", g("Exp", g("Neg", scores)), 1))


def as_tensor(classes: Array) -> Array:
    """Return classes as ONNX holds them: booleans, int64, float64 or text."""
    plain = np.array(classes.tolist())
    if plain.dtype.kind in "bif":
        return plain
    return np.array(list(map(str, classes)), object)
