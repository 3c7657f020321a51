"""One file for each kind of column.

To add a kind, write a `plan` function that recognises such a column and starts its ColumnEncoder,
list the function here, and list the encoder in _saving/columns.py. ONNX export refuses the column
by name until onnx/_encodings.py has a converter for it.
"""

from collections.abc import Callable

from . import category, date, number, text
from .column import Column, Plan

#: By their name in ``feature_types``. An undeclared column goes to the first that has a plan.
KINDS: dict[str, Callable[[Column], Plan | None]] = {
    "date": date.plan,
    "number": number.plan,
    "text": text.plan,
    "category": category.plan,
    "ignore": lambda column: Plan("ignore"),
}
