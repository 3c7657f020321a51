"""The preprocessing as ONNX nodes. As in NumPy, it works in float64."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._columns.encoding import Encoding
from .._columns.kinds.category import Category
from .._columns.kinds.column import ColumnEncoder
from .._columns.kinds.date import Date
from .._columns.notation import Notation, as_amount, is_in_unit
from .._columns.sparse import SparseEncoding
from .._columns.table_encoding import TableEncoding
from ._categories import convert_category, needs_text
from ._dates import convert_date
from ._graph import Graph
from ._inputs import Input, Inputs, column_names
from ._numbers import convert_numbers, convert_sparse

_BOOLEANS = {"True": 1.0, "False": 0.0, "true": 1.0, "false": 0.0}


def _refuse(g: Graph, encoder: ColumnEncoder, inputs: Inputs) -> str:
    raise inputs.refusal(
        encoder.column,
        f"is read as {type(encoder).__name__.lower()}, which ONNX cannot do. To export, fit with "
        "TableEncoder(feature_types=...) and make the column 'category' or 'ignore'.",
    )


#: The ONNX form of each kind of column encoder. ONNX cannot cut free text into our tokens.
_CONVERTERS: dict[type[Any], Callable[[Graph, Any, Inputs], str]] = {
    Category: convert_category,
    Date: convert_date,
}


def natural_inputs(encoding: Encoding, estimator: Any, dtype: np.dtype[Any]) -> list[Input]:
    """Return one tensor for an array of numbers, and else one for each column that is used."""
    own: dict[int, np.dtype[Any]] = {}
    for one in encoding.encoders if isinstance(encoding, TableEncoding) else ():
        if isinstance(one, Date):
            own[one.column] = np.dtype(np.float64)
        elif not isinstance(one, Category) or needs_text(one):
            own[one.column] = np.dtype(object)
    names, columns = column_names(estimator), range(encoding.n_columns)
    if not (names or own):
        return [Input("X", dtype, columns)]
    return [
        Input(names[j] if names else f"x{j}", own.get(j, dtype), [j])
        for j, feature_type in enumerate(encoding.feature_types)
        if feature_type != "ignore"
    ]


def _number_from_text(g: Graph, encoding: TableEncoding, inputs: Inputs, column: int) -> str:
    notation = encoding.notations.get(column, Notation())
    if notation.gaps == "text":
        return g("Expand", np.nan, g("Shape", inputs.column(column)))
    categories = [x for x in encoding.encoders if isinstance(x, Category) and x.column == column]
    if not categories and notation != Notation(gaps="strays") and column in encoding.notations:
        problem = "is spelt in a way that a graph cannot read. Declare it DoubleTensorType."
        raise inputs.refusal(column, f"{problem} Feed it as numbers, or seconds.")
    others = dict(_BOOLEANS)
    for level in categories[0].levels.values if categories else ():
        if isinstance(level, str) and not (level.isascii() and level.isdecimal()):
            number, unit = as_amount(level, notation.decimal) or (np.nan, "")
            others[level] = number if is_in_unit(unit, notation.unit) else np.nan
    return inputs.parsed(column, notation.unit, others)


def _table(g: Graph, encoding: TableEncoding, inputs: Inputs) -> str:
    parts = [_CONVERTERS.get(type(one), _refuse)(g, one, inputs) for one in encoding.encoders]
    if encoding.numeric:
        texts = filter(inputs.is_text, encoding.numeric)
        read = {j: _number_from_text(g, encoding, inputs, j) for j in texts}
        parts.insert(
            0, convert_numbers(g, encoding.numbers, inputs.numbers(encoding.numeric, read))
        )
    return g.beside(parts)


def convert_encoding(g: Graph, encoding: Encoding, tensors: Sequence[Input], estimator: Any) -> str:
    """Return the matrix that the network sees, in the precision of ``g``."""
    exact = g.with_dtype(np.float64)
    inputs = Inputs(exact, tensors, estimator)
    if isinstance(encoding, TableEncoding):
        return g.cast(_table(exact, encoding, inputs))
    x = inputs.numbers(range(encoding.n_columns), {})
    return g.cast(convert_sparse(exact, encoding, x) if isinstance(encoding, SparseEncoding) else x)
