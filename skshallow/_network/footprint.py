"""Which rows a model has certainly not trained on, in less than a bit a row."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .._base.arrays import Array

# So few cells that three in four are trodden: a trodden cell says next to nothing about a row.
_CELLS_PER_KEY = 0.75
_FEWEST_CELLS, _MOST_KEPT = 64, 2**17


@dataclass
class Footprint:
    """The hash of a row, or of its group, falls into one of ``n_cells``.

    ``clean`` has a bit for each of the first cells, set while no training row has fallen there.
    """

    n_cells: int
    by_group: bool
    clean: Array

    @classmethod
    def blank(cls, n_keys: int, by_group: bool) -> Self:
        n_cells = max(_FEWEST_CELLS, int(n_keys * _CELLS_PER_KEY))
        return cls(n_cells, by_group, np.packbits(np.ones(min(n_cells, _MOST_KEPT), bool)))

    def cells(self, keys: Array) -> Array:
        return (keys % np.uint64(self.n_cells)).view(np.int64)

    def is_clean(self, keys: Array) -> Array:
        return self._flags().take(self.cells(keys), mode="clip")

    def trodden_by(self, keys: Array) -> Self:
        flags = self._flags()
        flags.put(self.cells(keys), False, mode="clip")
        return replace(self, clean=np.packbits(flags[:-1]))

    def _flags(self) -> Array:
        """The last flag stands for all cells that are not kept."""
        return np.append(np.unpackbits(self.clean).view(bool), False)
