"""feature_importances_, measured while the training rows are at hand."""

import numpy as np

from .._base.arrays import rows_within
from .._base.threads import one_thread
from .._network.explanation import add_importances
from .._network.model import Model
from .data import Examples

_ROWS, _FEWEST_ROWS, _MULTIPLICATIONS = 512, 128, 2**25


def measure_importances(model: Model, examples: Examples, n_rows: int) -> None:
    """Add the importances in these examples, which stand for so many rows."""
    # Later rows count for more, since the net that saw them is nearer to today's.
    total = model.tally.rows
    weight = total**2 - max(0, total - n_rows) ** 2
    network = model.members[0].network
    affordable = rows_within(_MULTIPLICATIONS, network.n_weights)
    rows = examples.sample(min(_ROWS, max(_FEWEST_ROWS, affordable))).rows
    with one_thread(), np.errstate(all="ignore"):
        try:
            add_importances(model, examples.encoded.chunks(rows), weight, network.values.dtype)
        except Exception:
            # A user's layer need not run backward outside training in order to be trained.
            if all(type(n.layer).__module__.startswith("skshallow.") for n in network.walk()):
                raise
