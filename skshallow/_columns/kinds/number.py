"""Numbers, also as text. For speed, one NumberEncoding encodes all numeric columns together."""

from collections import Counter

from ..cells import is_placeholder, is_word, plain
from ..notation import Notation, as_amount, is_in_unit
from .category import Category
from .column import Column, Plan

#: Up to so many whole numbers in text are levels, and a few others among them are no accident.
_FEW_LEVELS = 20
_MOSTLY = 0.9
_AS_CATEGORY = "If they are categories, say so in feature_types."


def plan(column: Column) -> Plan | None:
    if column.storage == "number":
        return Plan("number", notation=Notation())
    if column.storage != "text" and not column.declared:
        return None
    sample = [cell for cell in map(plain, column.sample) if isinstance(cell, str)]
    if not (column.sample or column.declared) and set(column.counts) != {None}:
        return None  # placeholders alone, such as "unknown", are levels
    n_numbers = len(column.sample) - len(sample)
    n_numbers += sum(bool(as_amount(text, ".") or as_amount(text, ",")) for text in sample[:30])
    if sample and n_numbers < min(len(sample), 30) / 4 and not column.declared:
        return None
    return _plan_for_text(column)


def _plan_for_text(column: Column) -> Plan | None:
    given = column.table.distinct(column.index)[1]
    cells = [cell for cell in dict.fromkeys(map(plain, given)) if cell is not None]
    texts = [cell for cell in cells if isinstance(cell, str) and not is_placeholder(cell)]
    decimal, amounts = _read_amounts(column, texts)
    units = Counter(unit for _, unit in amounts.values() if unit)
    unit = max(units, key=units.__getitem__, default="")
    words = [text for text in texts if text not in amounts and is_word(text)]
    read = {text for text, amount in amounts.items() if is_in_unit(amount[1], unit)}
    strays = [text for text in texts if text not in read and not is_word(text)]
    n_numbers = len(read) + sum(not isinstance(cell, str) for cell in cells)
    notation = Notation(decimal, unit, "words" if texts else "placeholders")
    if column.declared or not texts:
        return Plan("number", notation=notation)

    few = n_numbers + len(strays) <= _FEW_LEVELS
    mostly = n_numbers >= _MOSTLY * (n_numbers + len(strays) + len(words))
    if (few and (strays or words)) or all(map(is_word, texts)):
        return None
    # Whole numbers may be codes, such as postcodes, unless their marks or signs show otherwise.
    if all(text.removeprefix(unit).removesuffix(unit).strip().isdecimal() for text in read):
        has_gaps = any(isinstance(v, str) and is_placeholder(v.strip()) for v in given)
        has_gaps |= bool(words) or any(plain(v) is None for v in given if isinstance(v, str))
        like_codes = len(set(map(len, read))) == 1 and len(min(read)) > 3
        is_measure = (unit and not unit.isalpha()) or (has_gaps and not like_codes)
        if strays or not is_measure:
            return _plan_for_codes(column, notation) if mostly and not few else None
    elif strays and (mostly or len(amounts) == len(texts) - len(words)):
        raise column.undecided(
            f"holds numbers such as {min(read)!r}, but also {strays[0]!r}. Mend such cells, or "
            f"make them gaps with pandas.to_numeric(errors='coerce'). {_AS_CATEGORY}"
        )
    return Plan("number", notation=notation) if mostly else None


def _read_amounts(column: Column, texts: list[str]) -> tuple[str, dict[str, tuple[float, str]]]:
    """Return the decimal mark under which most texts are numbers, and these numbers."""

    def under(decimal: str) -> dict[str, tuple[float, str]]:
        return {text: amount for text in texts if (amount := as_amount(text, decimal))}

    with_point = under(".")
    if len(with_point) == len(texts) and not all(as_amount(text, ",") for text in texts):
        return ".", with_point
    with_comma = under(",")
    unclear = [text for text in with_point if with_point[text] != with_comma.get(text)]
    if with_point.keys() != with_comma.keys() or not unclear:
        return (",", with_comma) if len(with_comma) > len(with_point) else (".", with_point)
    # Each mark has three digits after it. Were they decimals, only codes like -1 would lack them.
    n_whole = len(with_point) - len(unclear) if len(texts) > _FEW_LEVELS else 0
    has_comma = "," in unclear[0]
    if has_comma and not n_whole:
        raise column.undecided(
            f"holds numbers such as {unclear[0]!r}, whose comma may mark thousands or "
            f"decimals. Convert them, as with read_csv's thousands or decimal. {_AS_CATEGORY}"
        )
    return (",", with_comma) if n_whole > 3 and not has_comma else (".", with_point)


def _plan_for_codes(column: Column, notation: Notation) -> Plan:
    """Digits that repeat are both a number and a level, so that neither needs to be guessed."""
    notation = Notation(notation.decimal, notation.unit, "strays")
    if max(column.counts.values()) == 1 and not column.grows:
        return Plan("number", notation=notation)
    return Plan("category", [Category.start(column)], notation)
