"""Notices an X_val that skipped a transformation which X went through."""

import numpy as np

from .._base.arrays import Array


def refuse_other_scale(X: Array, X_val: Array) -> None:
    """Raise if most numeric columns of the two samples lie grossly apart."""
    usable = (np.isfinite(X).sum(0) > 1) & np.isfinite(X_val).any(0)
    if len(X) < 10 or not usable.any():
        return
    with np.errstate(all="ignore"):
        low, lower, upper, high = np.nanquantile(X[:, usable], [0, 0.1, 0.9, 1], axis=0)
        val_lower, val_median, val_upper = np.nanquantile(X_val[:, usable], [0.1, 0.5, 0.9], axis=0)
        spread, val_spread = upper - lower, val_upper - val_lower
        apart = (val_median > high + spread) | (val_median < low - spread)
        if len(X_val) >= 10:
            # One or two narrow columns may be the times of a split by time.
            narrow = spread / (10 if np.count_nonzero(spread) > 2 else 1000)
            apart |= (val_spread > 10 * spread) | ((val_spread > 0) & (val_spread < narrow))
    varying = spread > 0
    if apart[varying].sum() > varying.sum() / 2:
        raise ValueError(
            "X_val is on a very different scale from X. Give it the transformations that X has "
            "had. Before scikit-learn 1.10, a Pipeline does that only if built as "
            'Pipeline(steps, transform_input=["X_val"]), with metadata routing on.'
        )
