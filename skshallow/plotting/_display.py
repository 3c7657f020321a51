"""What all displays share."""

from typing import Any

import matplotlib.pyplot as plt


class Display:
    def _axes(self, ax: Any, size: tuple[float, float] = (6.4, 4.2)) -> Any:
        self.ax_ = plt.subplots(figsize=size, layout="constrained")[1] if ax is None else ax
        self.figure_ = self.ax_.figure
        return self.ax_


def literal(text: object) -> str:
    """Keep matplotlib from reading a user's text as a formula."""
    return str(text).replace("$", r"\$")
