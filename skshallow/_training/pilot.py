"""How much has a large table to teach? Two quick trials of a small net tell.

If four times the rows make the net clearly better, a larger net and longer training will pay too.
"""

from dataclasses import replace

import numpy as np

from .._network.model import Member, Model
from .._network.output import Output
from ..layers import Dense
from ..losses import CrossEntropy
from ..optimizers import AdamW
from ..schedules import Automatic
from . import recipe, sizing
from .building import build_network
from .data import Examples
from .descent import Descent
from .settings import Settings
from .validation import Validation

_TRIAL_ROWS, _MEASURED_ROWS = (12_000, 48_000), 8000
_STEPS = recipe.Steps(
    optimizer=AdamW(0.87, recipe.BETA_2), rate=0.02, batch_size=128, merges_rest=True, shrinkage=0
)
#: The share by which the second trial's loss must be lower.
_CLEAR_GAIN = 0.04


def has_much_to_teach(settings: Settings, model: Model, examples: Examples, seed: int) -> bool:
    rng, labels = np.random.default_rng([seed, 3]), model.labels
    wanted = _MEASURED_ROWS + _TRIAL_ROWS[-1]
    count = min(len(examples.rows), wanted)
    n_measured = count * _MEASURED_ROWS // wanted
    measured, rows = np.split(rng.choice(examples.rows, count, replace=False), [n_measured])
    output = Output(labels, CrossEntropy(), model.tally.prior(labels))
    plan = recipe.Plan(loss=output.loss, alpha=0.0, steps=_STEPS)
    layers = [Dense(sizing.BRIEF_WIDTH, "relu"), Dense(labels.n_outputs)]
    network = build_network(layers, replace(settings, initializer=None), model.encoding, rng)
    network.output_bias[...] = model.tally.prior_logits(labels)
    start, losses = network.values.copy(), []
    validation = Validation(Member(network, seed), examples.only(measured), output, False)
    for n_rows in _TRIAL_ROWS:
        network.values[...], trial = start, examples.only(rows[:n_rows])
        descent = Descent(replace(model, monotonic=None), Member(network, seed), plan, Automatic())
        descent.follow_schedule(0.0, len(trial.rows), 1)
        descent.epoch(trial, output, False, trial.mean_weight)
        losses.append(validation.measure()[0])
    return bool(losses[1] < (1 - _CLEAR_GAIN) * losses[0])
