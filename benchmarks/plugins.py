"""The time of a step with each activation, layer, optimizer and loss, over that of relu + Adam."""

import warnings
from functools import partial

from common import fixed_epochs, numbers, print_machine, race
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from skshallow import ShallowNetClassifier, layers, list_activations
from skshallow.optimizers import Adam


def variants():
    for name in list_activations():
        yield name, {"activation": name}
    for layer in [
        layers.Dropout(0.2),
        layers.GaussianNoise(0.1),
        layers.LayerNormalization(),
        layers.BatchNormalization(),
    ]:
        yield type(layer).__name__, {"layers": [layers.Dense(100, "relu"), layer]}
    yield "PReLU", {"layers": [layers.Dense(100), layers.PReLU()]}
    for name in ["sgd", "adamw", "rmsprop", "adagrad"]:
        yield name, {"solver": name}
    yield "adam, clipped", {"solver": Adam(clip_norm=1.0)}
    yield "focal", {"loss": "focal"}


def main():
    print_machine()
    warnings.simplefilter("ignore", ConvergenceWarning)  # Adam's rate is far too low for SGD
    data = [numbers(20_000, 50, 2), numbers(6_000, 20, 6)]
    base = ShallowNetClassifier.from_mlp(fixed_epochs(10)).set_params(hidden_layer_sizes=100)
    print(
        f"{'100 units, batch 200':22s}{'50 columns, 2 classes':>24s}{'20 columns, 6 classes':>24s}"
    )
    for name, params in variants():
        net = clone(base).set_params(**params)
        if "layers" in params:
            net.set_params(hidden_layer_sizes="auto")
        times = [race(partial(net.fit, *xy), partial(base.fit, *xy), rounds=5) for xy in data]
        print(f"{name:22s}" + "".join(f"{ours / plain:24.2f}" for ours, plain in times))


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
