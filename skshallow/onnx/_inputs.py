"""A graph's inputs, as the columns of a table."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from ._graph import Graph
from ._lookup import TEXT_OPSET, piece, split, text_codes

#: A string tensor has no missing value. These are what missing cells turn into on the way there.
MISSING_TEXTS = ("", " ", "nan", "None", "<NA>")
_NUMBER = r" *[-+]?(\d{1,100}(\.\d*)?|\.\d{1,100})([eE][-+]?\d\d?)? *"


class Input(NamedTuple):
    """A tensor that holds these ``columns`` of the table. Text has the dtype object."""

    name: str
    dtype: np.dtype[Any]
    columns: Sequence[int]


def column_names(estimator: Any) -> list[str]:
    """Return the names that the columns were fitted under, if they had any."""
    return list(getattr(estimator, "feature_names_in_", ()))


def _without(g: Graph, text: str, unit: str) -> str:
    """Take the first ``unit`` out of each text. One is appended, so that each has two pieces."""
    pieces = split(g, g("StringConcat", text, g.constant(unit, object)), delimiter=unit)
    return g("StringConcat", piece(g, pieces, 0), piece(g, pieces, 1))


class Inputs:
    """The columns of a table, which may be spread over several tensors of several types."""

    def __init__(self, g: Graph, tensors: Sequence[Input], estimator: Any) -> None:
        self.g, self._names = g, column_names(estimator)
        self._places = {j: (one, i) for one in tensors for i, j in enumerate(one.columns)}

    def refusal(self, column: int, problem: str) -> ValueError:
        return ValueError(f"Column {self._names[column] if self._names else column!r} {problem}")

    def dtype(self, column: int) -> np.dtype[Any]:
        return self._places[column][0].dtype

    def is_text(self, column: int) -> bool:
        return self.dtype(column).kind == "O"

    def column(self, column: int) -> str:
        """Return one column as it is given."""
        tensor, position = self._places[column]
        return self.g.columns(tensor.name, [position])

    def numbers(self, columns: Sequence[int], read: Mapping[int, str]) -> str:
        """Return these columns as one matrix. Some have been ``read`` already."""
        g, parts = self.g, []
        for source, run in groupby(columns, lambda j: read.get(j) or self._places[j][0]):
            if isinstance(source, str):
                parts.append(source)
                continue
            positions = [self._places[j][1] for j in run]
            whole = positions == list(range(len(source.columns)))
            parts.append(g.cast(source.name if whole else g.columns(source.name, positions)))
        return g.beside(parts)

    def parsed(self, column: int, unit: str, others: Mapping[str, float]) -> str:
        """Return a text column as numbers. What is neither plain nor among ``others`` is NaN."""
        g, text = self.g, self.column(column)
        if g.opset < TEXT_OPSET:
            raise self.refusal(
                column,
                f"is read as numbers but declared as text, which needs opset {TEXT_OPSET}.",
            )
        digits = _without(g, text, unit) if unit else text
        # Cast fails on any text that is no number, so that must not reach it.
        is_plain = g("RegexFullMatch", digits, pattern=_NUMBER)
        plain = g.cast(g("Where", is_plain, digits, g.constant("0", object)))
        codes = text_codes(g, {other: code for code, other in enumerate(others)}, text)
        return g("Where", is_plain, plain, g("Gather", [*others.values(), np.nan], codes))
