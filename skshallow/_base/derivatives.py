"""Comparison of an activation's derivative with finite differences."""

from collections.abc import Callable

import numpy as np

from .arrays import Array


def check_derivative(
    function: Callable[[Array], Array], derivative: Callable[[Array], Array]
) -> None:
    """Raise ValueError, naming the point, where ``derivative`` is not the slope of ``function``."""
    # Irregular points, so that none sits on a kink at a round number.
    z = (np.sinh(np.linspace(-2.7, 2.7, 120)) + 0.00137).reshape(12, 10)
    step = 1e-6

    def at(what: Callable[[Array], Array], points: Array) -> Array:
        with np.errstate(all="ignore"):
            values = np.asarray(what(points.copy()), np.float64)
        if values.shape != z.shape and (what is function or values.ndim):
            raise ValueError(
                f"An activation and its derivative must work element by element: an input shaped "
                f"{z.shape} gave {values.shape}."
            )
        return np.broadcast_to(values, z.shape)

    value, claimed = at(function, z), at(derivative, z)
    if not np.isfinite(value).all():
        raise ValueError(f"The activation is not finite at z = {z[~np.isfinite(value)][0]:.4g}.")
    left = (value - at(function, z - step)) / step
    right = (at(function, z + step) - value) / step
    # At a kink, anything between the two one-sided slopes is right.
    slack = 1e-4 * (1 + np.abs(claimed)) + 1e-9 * np.abs(value)
    excess = np.maximum(np.minimum(left, right) - claimed, claimed - np.maximum(left, right))
    if not (np.isfinite(claimed) & (excess <= slack)).all():
        worst = np.unravel_index(np.argmax(excess), z.shape)
        raise ValueError(
            f"The derivative does not match the function: at z = {z[worst]:.4g} it gives "
            f"{claimed[worst]:.6g}, but the slope is {(left + right)[worst] / 2:.6g}. It must be "
            "written in terms of the input z, not of the output."
        )
