"""What "auto" means for a new net: its layers, its first weights, and how long it is to train.

The constants were tuned on public tables; docs/benchmarks.md has the method.
"""

from dataclasses import dataclass
from typing import Any, TypeVar

from .._columns.encoding import Encoding
from ..activations import ActivationFunction, LeakyReLU, ReLU, ReLU6
from ..initializers import Initializer, VarianceScaling
from ..layers import Dense, Dropout, Layer
from .settings import Settings

#: The number of rows at which the constants of the recipe hold as they stand.
ROWS = 4000
#: A stream gets the width of a table of so many rows.
STREAM_ROWS = 1000
WIDTH, WIDTH_POWER, NARROWEST, WIDEST = 150, 0.28, 64, 256
#: From so many inputs on, the first matrix is what costs memory and time.
MANY_INPUTS = 10_000
EPOCHS, STEPS, MOST_EPOCHS = 24, 620, 64
FULL_EPOCHS_ROWS, EPOCHS_POWER = 20_000, 0.4
BATCH, BATCHES, SMALLEST_BATCH, LARGE_BATCH, LARGE_BATCH_ROWS = 192, 10, 32, 512, 100_000
#: From so many rows on, a pilot chooses between a wide net and a brief fit of so many rows in all.
PILOT_ROWS, RICH_WIDTH = 50_000, 128
BRIEF_WIDTH, BRIEF_ROWS, BRIEFEST = 48, 1_200_000, 3
FIRST_SPREAD, SMOOTH_FIRST_SPREAD, OUTPUT_SCALE = 0.3, 0.7, 0.1

T = TypeVar("T")


@dataclass(frozen=True)
class Effort:
    """What a table is worth: a net of this width, or with a second layer, for so many epochs."""

    width: float
    epochs: float
    deep: bool = False


@dataclass(frozen=True)
class Variant:
    """How one net of an ensemble departs from the recipe, wherever the user left the choice."""

    widths: tuple[float, ...] = (1.0,)
    dropout: float = 0.0
    shrinkage: float = 1.0
    epochs: float = 1.0


VARIANTS = (
    Variant(),
    Variant(widths=(1.5, 1.0), dropout=0.1, shrinkage=0.5, epochs=1.8),
    Variant(widths=(1.0, 1.0), shrinkage=3),
    Variant(shrinkage=4),
    Variant(widths=(1.0, 1.0), shrinkage=0.3),
)


def clamp(value: float, low: float, high: float) -> float:
    return max(low, min(high, value))


def given_or(value: T | None, automatic: T) -> T:
    return automatic if value is None else value


def _sixteens(value: float) -> int:
    return 16 * round(value / 16)


def variant_of(member: int) -> Variant:
    return VARIANTS[member % len(VARIANTS)]


def usual_batch_size(n_rows: int) -> int:
    most = BATCH if n_rows < LARGE_BATCH_ROWS else LARGE_BATCH
    return min(n_rows, _sixteens(clamp(n_rows / BATCHES, SMALLEST_BATCH, most)))


def needs_pilot(settings: Settings, n_inputs: int, n_rows: int) -> bool:
    """Whether the table is so large that its size alone should not decide the cost of a fit."""
    is_open = settings.max_iter is None or settings.hidden_layer_sizes is settings.layers is None
    can_try = settings.optimizer is not None and settings.encoder is not None
    return is_open and can_try and n_rows >= PILOT_ROWS and n_inputs <= MANY_INPUTS


def effort(n_inputs: int, n_rows: int, n_outputs: int, much_to_teach: bool | None = None) -> Effort:
    """``much_to_teach`` is the pilot's finding, where there was one."""
    width = 0 if n_inputs > MANY_INPUTS else WIDTH * (n_rows / ROWS) ** WIDTH_POWER
    least = min(2 * n_outputs, WIDEST)
    fewest = EPOCHS * min(1.0, FULL_EPOCHS_ROWS / n_rows) ** EPOCHS_POWER
    epochs = clamp(STEPS * usual_batch_size(n_rows) / n_rows, fewest, MOST_EPOCHS)
    if much_to_teach is None:
        return Effort(clamp(max(width, least), NARROWEST, WIDEST), epochs)
    if much_to_teach:
        return Effort(max(RICH_WIDTH, least), epochs, deep=True)
    epochs = clamp(BRIEF_ROWS / n_rows, BRIEFEST, epochs)
    # With fewer rows, a second layer would overfit the noise.
    return Effort(max(BRIEF_WIDTH, least), epochs, deep=n_rows >= 2 * PILOT_ROWS)


def hidden_layers(
    settings: Settings, effort: Effort, variant: Variant
) -> tuple[list[Layer], dict[str, Any]]:
    """Return the stack that the shorthand describes, and the values that were chosen for it."""
    widths = [effort.width * factor for factor in variant.widths]
    if effort.deep and len(widths) == 1:
        widths.append(widths[0] / 2)
    sizes = given_or(settings.hidden_layer_sizes, list(map(_sixteens, widths)))
    dropout = given_or(settings.dropout, variant.dropout if settings.optimizer else 0.0)
    noise = [Dropout(dropout)] if dropout else []
    layers = [layer for size in sizes for layer in (Dense(size, settings.activation), *noise)]
    values = {"hidden_layer_sizes": tuple(sizes), "dropout": dropout}
    return layers, {name: v for name, v in values.items() if getattr(settings, name) is None}


def initializer(
    settings: Settings, encoding: Encoding, layer: Layer, reads_input: bool, is_output: bool
) -> Initializer | str:
    """Return the initializer for the parameters of this layer that name none."""
    activation = getattr(layer, "activation", None)
    if settings.initializer is not None:
        return settings.initializer
    if settings.encoder is not None and reads_input:
        # Small first weights, which the known scale of the input allows, generalise best. But an
        # activation without a kink at zero is nearly linear on small inputs.
        kinked = isinstance(activation, ReLU | ReLU6 | LeakyReLU | None)
        spread = FIRST_SPREAD if kinked else SMOOTH_FIRST_SPREAD
        return VarianceScaling(spread**2 * encoding.width / encoding.active_columns)
    if settings.encoder is not None and is_output:
        return VarianceScaling(OUTPUT_SCALE)
    known = activation if isinstance(activation, ActivationFunction) else ActivationFunction
    return known.initializer
