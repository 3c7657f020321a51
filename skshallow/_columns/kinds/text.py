"""Free text, names and titles: ridge regressions of the labels on hashed TF-IDF, and the length."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from sklearn.utils.extmath import randomized_svd

from ..._base.arrays import Array, Matrix
from ..cells import are_sentences, is_word, plain
from ..effects import GAIN
from ..folds import FOLDS, MAX_LEARNED, NO_FOLD, Course
from ..tables import Table
from ..tokens import count_tokens, tokenize, unit_rows
from .category import MANY_LEVELS, Category
from .column import Column, ColumnEncoder, Plan

#: Wording matters where at least this share of the rows has a value of its own.
_NOVEL_SHARE = 0.05
#: Texts up to this mean length are cut into fragments too, and are levels too if they repeat.
_SHORT, _REPEATED_SHARE = 60, 0.2
#: A weaker ridge is tried while the labels exceed the scores of other folds by this factor.
_RIDGES, _TOO_TIMID = (5.0, 1.0, 0.2), 1.1
_STEPS = 6
_LEAST_BITS, _GROWING_BITS, _MOST_BITS = 12, 16, 19
#: Without labels, the outputs are so many latent topics.
_TOPICS = 24
_LENGTH_GAIN = 0.5


def plan(column: Column) -> Plan | None:
    if not (column.declared or (column.storage == "text" and _is_wording(column))):
        return None
    counts = column.counts
    texts = [str(level) for level in counts if level is not None]
    is_short = sum(map(len, texts)) <= _SHORT * len(texts)
    encoders: list[ColumnEncoder] = [Text.start(column, texts, is_short)]
    if is_short and column.n_repeated >= _REPEATED_SHARE * counts.total():
        encoders.append(Category.start(column))
    return Plan("text", encoders, optional=column.has_gaps)


def _is_wording(column: Column) -> bool:
    """Return whether values are often new, and are made of words, as opposed to ids."""
    counts = column.counts
    texts = [value for value in column.sample if isinstance(value, str)][:200]
    novel = sum(n == 1 for n in counts.values()) / counts.total()
    if not texts or novel < _NOVEL_SHARE:
        return False
    if len(counts) > MANY_LEVELS:
        wordy = [
            any(len(word) > 1 and is_word(word) for word in text.split()[:9]) for text in texts
        ]
        return sum(wordy) > len(texts) / 2 or are_sentences(texts)
    return novel > 0.5 and are_sentences(texts)


def _times(matrix: Matrix, values: Array) -> Array:
    """Multiply along the first axis of ``values``."""
    product = matrix @ values.reshape(len(values), -1)
    return np.asarray(product).reshape(-1, *values.shape[1:])


def _ridge(matrix: Matrix, sums: Array, counts: Array, prior: Array, curvature: Array) -> Array:
    """Solve ``(X' counts X + prior) w = X' sums`` for all versions and targets at once.

    Conjugate gradients, preconditioned by the diagonal, ``curvature``, come close in a few steps.
    """

    def dot(one: Array, other: Array) -> Array:
        return np.asarray(np.einsum("ijk,ijk->jk", one, other) + np.float32(1e-20))

    remainder = _times(matrix.T, sums)
    solution, direction = np.zeros_like(remainder), remainder / curvature
    size = dot(remainder, direction)
    for _ in range(_STEPS):
        change = _times(matrix.T, _times(matrix, direction) * counts) + prior * direction
        step = size / dot(direction, change)
        solution += step * direction
        remainder -= step * change
        scaled = remainder / curvature
        size, earlier = dot(remainder, scaled), size
        direction *= size / earlier
        direction += scaled
    return solution


@dataclass
class Text(ColumnEncoder):
    """The outputs are a score for each target, the logarithm of the length, and a mark for a gap.

    The arrays have a row for each hashed token, and change in place: ``weights``, tokens x versions
    x targets; ``frequency``, how many of ``n_texts`` texts had the token; ``evidence``, how firmly
    these have fixed its weights. Without labels there is one version, of topics.
    """

    fragments: bool
    weights: Array
    frequency: Array
    evidence: Array
    n_texts: int
    gain: Array
    usual_length: float
    ridge: float = 1.0

    def __post_init__(self) -> None:
        # A copy of a model must not share them, and a mapped file cannot be written to.
        self.weights, self.frequency = np.array(self.weights), np.array(self.frequency)
        self.evidence = np.array(self.evidence)

    @classmethod
    def start(cls, column: Column, texts: list[str], is_short: bool) -> Self:
        shape = (FOLDS, column.n_targets) if column.n_targets else (1, _TOPICS)
        n_tokens = sum(map(len, texts)) / 2
        least = _GROWING_BITS if column.grows else _LEAST_BITS
        bits = min(max(least, round(math.log2(1 + n_tokens))), _MOST_BITS)
        bits = min(bits, int(math.log2(MAX_LEARNED / math.prod(shape))))
        weights, zeros = np.zeros((2**bits, *shape), np.float32), np.zeros(2**bits, np.float32)
        if column.stream and not column.n_targets:  # no topics can be known yet, so random ones
            weights[...] = np.random.default_rng(0).normal(0, 0.15, weights.shape)
        gain = np.full(shape[1], GAIN / 0.5, np.float32)
        length = float(np.log1p([len(text) for text in texts] or 0).mean())
        return cls(column.index, is_short, weights, zeros, zeros, 0, gain, length)

    @property
    def width(self) -> int:
        return len(self.gain) + 2

    def names(self, name: str) -> list[str]:
        scores = [f"{name}:text{score}" for score in range(len(self.gain))]
        return [*scores, f"{name}:length", f"{name}:empty"]

    @cached_property
    def _pooled(self) -> Array:
        return np.asarray(self.weights.mean(1))

    def _tokens(self, table: Table) -> tuple[Array, Array, Array, Array]:
        """Return each row's text and, of the distinct texts: lengths, tokens and their starts."""

        def cut() -> tuple[Array, Array, Array, Array]:
            codes, values = table.distinct(self.column)
            texts = ["" if cell is None else str(cell) for cell in map(plain, [*values, None])]
            tokens = tokenize(texts, self.fragments, len(self.weights).bit_length() - 1)
            return codes % len(texts), np.array(list(map(len, texts))), *tokens

        return table.once(("tokens", self.column), cut)

    def _rarity(self, tokens: Array) -> Array:
        return np.asarray(1 + np.log((1 + self.n_texts) / (1 + self.frequency[tokens])), np.float32)

    def read(self, table: Table, folds: Array | None) -> tuple[Array, ...]:
        codes, lengths, tokens, starts = self._tokens(table)
        matrix = unit_rows(self._rarity, tokens, starts, len(self.weights))
        outputs = np.empty((table.n_rows, self.width), np.float32)
        if folds is None or self.weights.shape[1] == 1:
            scores = (matrix @ self._pooled)[codes]
        else:
            versions = _times(matrix, self.weights)
            scores = np.where(
                (folds == NO_FOLD)[:, None], versions.mean(1)[codes], versions[codes, folds]
            )
        lengths = lengths[codes]
        outputs[:, :-2] = np.arcsinh(scores * self.gain)
        outputs[:, -2] = (np.log1p(lengths) - self.usual_length) * _LENGTH_GAIN * (lengths > 0)
        outputs[:, -1] = lengths == 0
        return (outputs,)

    def write(self, out: Array, *parsed: Array) -> None:
        out[...] = parsed[0].T

    @property
    def studies(self) -> bool:
        return True

    def study(self, table: Table, course: Course) -> None:
        codes, lengths, tokens, starts = self._tokens(table)
        if not len(tokens):
            return
        codes = codes[course.rows]
        # Only the tokens at hand are touched, so the cost does not depend on how many there are.
        used = np.arange(len(self.weights))
        if len(tokens) < len(used):
            used, tokens = np.unique(tokens, return_inverse=True)
        present = np.bincount(codes, minlength=len(lengths)) > 0
        frequency = count_tokens(tokens, starts, present, len(used))
        if course.occasion == "warm start":
            # Where the table may hold all of a token's earlier texts, they must not count twice.
            again = used[frequency >= self.frequency[used]]
            self.weights[again] = self.frequency[again] = self.evidence[again] = 0
            self.n_texts = max(0, self.n_texts - int(present.sum()), int(self.frequency.max()))
        self.frequency[used] += frequency
        self.n_texts += int(present.sum())
        matrix = unit_rows(self._rarity(used).take, tokens, starts, len(used))
        if self.weights.shape[1] > 1:
            self._regress(matrix, used, codes, course)
        elif course.occasion == "fit":
            self._find_topics(matrix[present][:: 1 + len(codes) // 50_000], used)
        self._pooled[used] = self.weights[used].mean(1)

    def _regress(self, matrix: Matrix, used: Array, codes: Array, course: Course) -> None:
        weights = self.weights[used]
        sums, counts = course.totals(codes, matrix.shape[0], len(self.gain))
        if course.occasion != "fit":
            sums -= _times(matrix, weights) * counts[..., None]
        squares = type(matrix)((matrix.data**2, matrix.indices, matrix.indptr), matrix.shape)
        evidence = squares.T @ counts.mean(1)

        def step(ridge: float) -> Array:
            prior = ridge + self.evidence[used, None, None]
            return _ridge(matrix, sums, counts[..., None], prior, prior + evidence[:, None, None])

        if course.occasion != "fit":
            weights += step(self.ridge)
        for ridge in _RIDGES if course.occasion == "fit" else ():
            weights, self.ridge = step(ridge), ridge
            # The scores count as far as they hold for other folds, so idle text does no harm.
            blind, targets, shares = course.blind(_times(matrix, weights), codes)
            agreement, size = shares @ (blind * targets), shares @ blind**2 + 1e-12
            self.gain = (GAIN / course.spread * (agreement / size).clip(0.05, 2)).astype(np.float32)
            if agreement.sum() < _TOO_TIMID * size.sum():
                break
        self.weights[used] = weights
        self.evidence[used] += evidence

    def _find_topics(self, matrix: Matrix, used: Array) -> None:
        _, sizes, topics = randomized_svd(
            matrix, min(_TOPICS, *matrix.shape), n_iter=3, random_state=0
        )
        self.weights[used, 0, : len(topics)] = topics.T
        self.gain[:] = 0.5 * math.sqrt(matrix.shape[0] / np.mean(sizes**2 + 1e-12))
