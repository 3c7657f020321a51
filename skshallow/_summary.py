"""A fitted model in words: for summary(), and for a notebook."""

import html
import math
import textwrap
from collections.abc import Iterator, Sequence

from ._network.model import Member, Model

_WIDTH = 100
#: Of the numeric columns, which need no second look, only so many are named.
_MOST_NUMBERS = 20


def aligned_lines(rows: Sequence[Sequence[str]], alignments: str) -> list[str]:
    """Lay out a table; ``alignments`` has a ``<`` or ``>`` for each column."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    specs = [f"{side}{width}" for side, width in zip(alignments, widths, strict=True)]
    return ["  ".join(map(format, row, specs)).rstrip() for row in rows]


def summary_text(model: Model, columns: list[str]) -> str:
    parts = []
    for index, (member, vote) in enumerate(zip(model.members, model.votes, strict=True)):
        title = [f"Net {index}, with {vote:.0%} of the vote"] if len(model.members) > 1 else []
        parts.append(title + _layer_table(model, member) + _chosen(member))
    read = [_wrapped(f"Read as {kind}: {names}") for kind, names in _by_type(model, columns)]
    return "\n\n".join("\n".join(lines) for lines in [*parts, read])


def columns_html(model: Model, columns: list[str]) -> str:
    rows = "".join(
        f'<tr><th>{kind}</th><td style="text-align: left">{html.escape(names)}</td></tr>'
        for kind, names in _by_type(model, columns)
    )
    return f"<table><caption>How the columns were read</caption>{rows}</table>"


def _wrapped(text: str) -> str:
    return textwrap.fill(text, _WIDTH, subsequent_indent="  ")


def _by_type(model: Model, columns: list[str]) -> Iterator[tuple[str, str]]:
    groups: dict[str, list[str]] = {}
    for name, kind in zip(columns, model.encoding.feature_types, strict=True):
        groups.setdefault(kind, []).append(name)
    for kind, names in groups.items():
        more = len(names) - _MOST_NUMBERS if kind == "number" else 0
        shown = ", ".join(names[:_MOST_NUMBERS] if more > 0 else names)
        yield kind, shown + (f" and {more:,} more" if more > 0 else "")


def _layer_table(model: Model, member: Member) -> list[str]:
    network = member.network
    rows = [
        ("", "Layer", "Output shape", "Parameters"),
        ("", f"Input ({model.encoding.n_columns} columns)", f"(None, {network.widths[0]})", ""),
    ]
    for number, node in network.numbered():
        activation = getattr(node.layer, "activation", None)
        detail = model.link.name if node is network.nodes[-1] else getattr(activation, "name", "")
        name = "  " * number.count(".") + type(node.layer).__name__
        count = sum(math.prod(slot.shape) for slot in node.weights)
        shown = "" if node.children and not count else f"{count:,}"
        rows.append(
            (number, name + (detail and f" ({detail})"), f"(None, {node.n_outputs})", shown)
        )
    return aligned_lines([*rows, ("", "Total", "", f"{network.n_weights:,}")], "<<<>")


def _chosen(member: Member) -> list[str]:
    values = [
        f"{name}={value:.3g}" if isinstance(value, float) else f"{name}={value}".replace(" ", "")
        for name, value in member.chosen.items()
    ]
    return ["", _wrapped('"auto" chose ' + ", ".join(values))] if values else []
