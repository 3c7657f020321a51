"""Deciding how each column is read, from the user's declarations and from its cells."""

from typing import Any

import numpy as np

from .cells import plain
from .kinds import KINDS
from .kinds.category import Category
from .kinds.column import Column, Plan, Undecided
from .lesson import Lesson, Options
from .notation import Notation
from .tables import Table

#: The one-hot outputs of all columns together.
MAX_TOTAL_LEVELS = 4096
#: The spare outputs of a stream: the least for a column, and what all columns share.
_STREAM_SLOTS, _SHARED_SLOTS = 32, 256
_NUMBERS = Plan("number", notation=Notation())


def _position(table: Table, key: Any) -> int | None:
    """Return the column that a name or, for an integer, a position stands for."""
    if isinstance(key, int | np.integer) and not isinstance(key, bool):
        return int(key) % table.n_columns if -table.n_columns <= key < table.n_columns else None
    return table.names.index(key) if table.names and key in table.names else None


def declared_types(table: Table, options: Options) -> dict[int, str]:
    """Return the types that ``categorical_features`` and ``feature_types`` give to columns."""
    declared = dict.fromkeys(_categorical(table, options.categorical_features), "category")
    names = table.names or []
    for key, name in (options.feature_types or {}).items():
        column = names.index(key) if key in names else _position(table, key)
        if column is None:
            raise ValueError(f"feature_types names {key!r}, which is not a column of X.")
        if not isinstance(name, str) or name not in KINDS:
            choices = ", ".join(map(repr, KINDS))
            raise ValueError(f"feature_types[{key!r}] must be one of {choices}; got {name!r}.")
        if declared.setdefault(column, name) != name:
            raise ValueError(
                f"{table.label(column)} is declared both as {declared[column]!r} and as {name!r}, "
                "in categorical_features or feature_types."
            )
    return declared


def _categorical(table: Table, given: Any) -> list[int]:
    if given is None or (isinstance(given, str) and given == "from_dtype"):
        return []
    if np.iterable(given) and not isinstance(given, str):
        keys = [plain(key) if isinstance(key, float | np.number) else key for key in given]
        if len(keys) == table.n_columns and all(isinstance(key, bool | np.bool_) for key in keys):
            return [column for column, key in enumerate(keys) if key]
        columns = [column for key in keys if (column := _position(table, key)) is not None]
        if len(columns) == len(keys):
            return columns
    raise ValueError(
        f"categorical_features must list names of X's columns, or positions below "
        f"{table.n_columns}, or be a mask of that length; got {given!r}."
    )


def _fair_share(needs: list[int], total: int) -> int:
    """Return the most that any column may have, if those that need less leave it to the others."""
    for served, need in enumerate(sorted(needs)):
        if need > (share := total // (len(needs) - served)):
            return max(2, share)
        total -= need
    return MAX_TOTAL_LEVELS


def plan_columns(
    table: Table, options: Options, lesson: Lesson, n_targets: int, stream: bool
) -> list[Plan]:
    """Return a plan for each column, or raise one error for all that cannot be decided."""
    declared = declared_types(table, options)
    plans = [_NUMBERS] * table.n_columns
    if table.matrix is not None and not declared:
        return plans
    undeclared = (j for j in range(table.n_columns) if j not in declared)
    empty = {j for j in undeclared if stream and table.matrix is None and _is_empty(table, j)}
    open_ = {j for j, stored in enumerate(table.storage) if stored != "number"}.union(
        declared, empty
    )
    leveled = [
        j
        for j in open_
        if declared.get(j, "text") in ("text", "category") and table.storage[j] != "date"
    ]
    sizes = (options.max_levels if stream else len(table.distinct(j)[1]) + 1 for j in leveled)
    needs = [min(size, options.max_levels) for size in sizes]
    most = min(options.max_levels, _fair_share(needs, MAX_TOTAL_LEVELS))
    room = max(_STREAM_SLOTS, _SHARED_SLOTS // max(1, len(leveled)))
    grows, problems = stream or lesson.continued, []
    for j in sorted(open_):
        column = Column(
            table, j, lesson.rows, declared.get(j), n_targets, most, room, stream, grows
        )
        if j in empty:
            plans[j] = Plan("number", [Category.start_empty(column)], Notation(gaps="strays"))
            continue
        kinds = [KINDS[column.declared]] if column.declared else KINDS.values()
        try:
            plans[j] = next(plan for kind in kinds if (plan := kind(column)))
        except Undecided as problem:
            problems.append(str(problem))
    if problems:
        raise ValueError("\n".join(problems))
    if all(plan.feature_type == "ignore" for plan in plans):
        raise ValueError(
            "Every column of X is ignored, by feature_types or as ids of which none repeats."
        )
    for j in np.flatnonzero([] if lesson.monotonic is None else lesson.monotonic).tolist():
        if plans[j].notation is None:
            raise ValueError(
                f"{table.label(j)} is read as {plans[j].feature_type!r}, but monotonic_cst applies "
                "only to numbers."
            )
        if plans[j].encoders:  # its levels would not keep the constraint
            plans[j] = Plan("number", notation=Notation() if j in empty else plans[j].notation)
    return plans


def _is_empty(table: Table, column: int) -> bool:
    return (
        table.storage[column] in ("number", "text")
        and table.plain(table.first_row[column], column) is None
        and all(plain(value) is None for value in table.distinct(column)[1])
    )
