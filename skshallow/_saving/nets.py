"""The saved records of a model and its nets, and how to build them from those of format 1."""

from collections.abc import Callable
from typing import Any

from .._network.model import Member, Model, Momentum
from .._network.network import Network
from .._network.tally import Tally

RECORDS: tuple[type[Any], ...] = (Model, Member, Momentum, Network, Tally)

#: By a record's name in format 1: a function of its fields that returns today's record.
FROM_FORMAT_1: dict[str, Callable[..., Any]] = {}
