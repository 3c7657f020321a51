"""A categorical column as ONNX nodes."""

from collections.abc import Iterator

import numpy as np

from .._columns.cells import Cell, parsed
from .._columns.kinds.category import Category
from .._columns.levels import UNSEEN
from ._graph import Graph
from ._inputs import MISSING_TEXTS, Inputs
from ._lookup import TEXT_OPSET, number_codes, stripped, text_codes

#: ONNX cannot fold text, so a graph lists the likely spellings of so many levels.
_RESPELT_LEVELS = 4096
_EXACT_INTEGERS = 2**53


def needs_text(category: Category) -> bool:
    """Return whether float64 cannot tell its levels."""
    return any(
        isinstance(level, str) or (isinstance(level, int) and abs(level) > _EXACT_INTEGERS)
        for level in category.levels.values
    )


def _spellings(level: Cell, padded: bool) -> Iterator[str]:
    text = str(level)
    yield from (text.lower(), text.upper(), text.title())
    if padded:
        yield from (f" {text}", f"{text} ", f" {text} ")
    if isinstance(level, int):
        yield from (f"{level:d}", f"{level:d}.0", str(bool(level)))


def _from_text(g: Graph, category: Category, x: str) -> str:
    levels = category.levels
    codes = {str(level): code for code, level in enumerate(levels.values) if level is not None}
    strips, common = g.opset >= TEXT_OPSET, levels.values[:_RESPELT_LEVELS]
    likely = [text for level in common for text in _spellings(level, not strips)]
    for text in [
        *MISSING_TEXTS,
        *category.respellings,
        *map(str.strip, category.respellings),
        *likely,
    ]:
        if text not in codes and len(matches := levels.matches(text)) == 1:
            codes[text] = matches[0]
    return text_codes(g, codes, stripped(g, x) if strips else x)


def _numeric_levels(category: Category, inputs: Inputs) -> dict[int, float]:
    """Return the levels as numbers, by code, if the declared input can tell them all apart."""
    column, numbers = category.column, {}
    for code, level in enumerate([] if category.text_only else category.levels.values):
        number = parsed(level) if isinstance(level, str) else level
        if number is None and level is not None:
            problem = f"holds text, such as {level!r}. Declare it StringTensorType."
            raise inputs.refusal(column, problem)
        if number is not None and number == number:
            numbers[code] = number
    dtype = inputs.dtype(column)
    if dtype.kind != "f":
        for number in numbers.values():
            if not (number % 1 == 0 and abs(number) < 2**63):
                problem = f"has the level {number}, which an input of {dtype} cannot hold."
                raise inputs.refusal(column, f"{problem} Declare it DoubleTensorType.")
    if len(set(np.array(list(numbers.values()), dtype).tolist())) < len(numbers):
        problem = f"has levels that an input of {dtype} cannot tell apart."
        raise inputs.refusal(column, f"{problem} Give it a wider type, or declare it as text.")
    return numbers


def _from_numbers(g: Graph, category: Category, inputs: Inputs) -> str:
    numbers, x = _numeric_levels(category, inputs), inputs.column(category.column)
    codes, dtype = np.array(list(numbers), np.int64), inputs.dtype(category.column)
    if dtype.kind != "f":
        keys = np.array(list(numbers.values()), np.int64)
        return number_codes(g, keys, codes, g.cast(x, np.int64))
    keys = np.array(list(numbers.values()), dtype)
    # As in Python, 0.1 is one level in either precision.
    if (keys % 1).any() and len(np.unique(keys.astype(np.float32))) == len(keys):
        keys, x = keys.astype(np.float32), g.cast(x, np.float32)
    gap = () if category.text_only else category.levels.matches(None)
    gap_code = g.constant(gap[0] if len(gap) == 1 else UNSEEN, np.int64)
    return g("Where", g("IsNaN", x), gap_code, number_codes(g, keys, codes, x))


def convert_category(g: Graph, category: Category, inputs: Inputs) -> str:
    if inputs.is_text(category.column):
        codes = _from_text(g, category, inputs.column(category.column))
    else:
        codes = _from_numbers(g, category, inputs)
    parts = []
    if category.slots:
        hot = g.cast(g("Equal", codes, g.constant(np.arange(category.slots), np.int64)))
        parts.append(g("Sub", hot, g("Mul", g.row_sums(hot), category.mean)))
    if category.effects and category.overlaid:
        return g("Add", parts[0], g.take(category.effects.vectors @ category.overlay, codes))
    if category.effects:
        parts.append(g.take(category.effects.vectors, codes))
    return g.beside(parts)
