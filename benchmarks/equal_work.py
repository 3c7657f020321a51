"""from_mlp(mlp).fit against mlp.fit: the same net, batches and epochs, whole calls.

With --frameworks, skorch and Keras run too, where they are installed.
"""

import argparse
import importlib.util
import itertools
from functools import partial

import numpy as np
from common import fixed_epochs, geometric_mean, numbers, print_machine, race
from threadpoolctl import threadpool_limits

from skshallow import ShallowNetClassifier

# Rows, columns, hidden layers, classes, batch size.
NARROW = [
    (600, 30, (100,), 2, 200),
    (1_800, 64, (100,), 10, 200),
    (20_000, 16, (100,), 26, 200),
    (50_000, 50, (100,), 2, 200),
    (20_000, 50, (100,), 2, 32),
    (10_000, 20, (100, 50), 3, 128),
]
# Other shapes, as a check on tuning to the first.
FRESH = [
    (500, 12, (64,), 3, 32),
    (3_000, 40, (128,), 5, 64),
    (8_000, 25, (64, 32), 2, 256),
    (15_000, 70, (80,), 7, 100),
    (40_000, 10, (50, 50), 4, 64),
    (30_000, 35, (150,), 2, 256),
]
WIDE = [(10_000, 784, (256,), 10, 200)]


def products_alone(widths, batch, steps):
    """Return a function that does only the matrix products of so many steps, in float32."""
    calls = []
    for layer, (inputs, units) in enumerate(itertools.pairwise(widths)):
        x, w, z = (
            np.ones(s, np.float32) for s in [(batch, inputs), (inputs, units), (batch, units)]
        )
        calls += [partial(np.dot, x, w, z.copy()), partial(np.dot, x.T, z, w.copy())]
        if layer:
            calls.append(partial(np.dot, z, w.T, x.copy()))
    return lambda: [call() for _ in range(steps) for call in calls]


def skorch_fit(X, y, widths, batch, epochs):
    import skorch
    import torch

    torch.set_num_threads(1)
    stack = []
    for inputs, units in itertools.pairwise([*widths[:-1], int(y.max()) + 1]):
        stack += [torch.nn.Linear(inputs, units), torch.nn.ReLU()]
    skorch.NeuralNetClassifier(
        torch.nn.Sequential(*stack[:-1]),
        criterion=torch.nn.CrossEntropyLoss,
        optimizer=torch.optim.Adam,
        lr=1e-3,
        batch_size=batch,
        max_epochs=epochs,
        train_split=None,
        iterator_train__shuffle=True,
        verbose=0,
    ).fit(X.astype(np.float32), y)


def keras_fit(X, y, widths, batch, epochs):
    import keras

    hidden = [keras.layers.Dense(units, activation="relu") for units in widths[1:-1]]
    model = keras.Sequential([*hidden, keras.layers.Dense(int(y.max()) + 1)])
    model.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    model.fit(X, y, batch_size=batch, epochs=epochs, verbose=0)


def measure(shape, activation, frameworks):
    n_rows, n_columns, hidden, n_classes, batch = shape
    X, y = numbers(n_rows, n_columns, n_classes)
    single = X.astype(np.float32)
    n_batches = -(-n_rows // batch)
    epochs = 3 if n_columns > 500 else min(200, max(5, 1500 // n_batches))
    mlp = fixed_epochs(epochs, hidden_layer_sizes=hidden, batch_size=batch, activation=activation)
    net = ShallowNetClassifier.from_mlp(mlp)
    widths = [n_columns, *hidden, 1 if n_classes == 2 else n_classes]
    both = partial(mlp.fit, X, y), partial(net.fit, X, y)
    threaded = race(*both)
    with threadpool_limits(1):
        float32 = race(partial(mlp.fit, single, y), partial(net.fit, single, y))
        limit = products_alone(widths, batch, epochs * n_rows // batch)
        theirs, ours, products = race(*both, limit, rounds=5)
        others = [race(partial(f, X, y, widths, batch, epochs), rounds=2)[0] for f in frameworks]
    ratios = [theirs / ours, theirs / products, float32[0] / float32[1], threaded[0] / threaded[1]]
    ratios += [seconds / ours for seconds in others]
    step = 1e6 / (epochs * n_batches)
    print(
        f"{shape!s:36s}{theirs * step:8.0f}{ours * step:8.0f}"
        f"{mlp.loss_:9.3f}{net.loss_curve_[-1]:9.3f}{''.join(f'{r:9.1f}' for r in ratios)}"
    )
    return ratios


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--activation", default="relu", choices=["relu", "tanh", "logistic"])
    parser.add_argument("--frameworks", action="store_true")
    options = parser.parse_args()
    peers = {"skorch": skorch_fit, "keras": keras_fit} if options.frameworks else {}
    peers = {name: fit for name, fit in peers.items() if importlib.util.find_spec(name)}
    print_machine()
    columns = "".join(f"{name:>9s}" for name in ["ratio", "limit", "float32", "threads", *peers])
    print(f"{'':36s}{'us a step':>16s}{'final loss':>18s}")
    print(f"{'':36s}{'MLP':>8s}{'ours':>8s}{'MLP':>9s}{'ours':>9s}{columns}")
    for name, shapes in {"narrow": NARROW, "fresh": FRESH, "wide": WIDE}.items():
        ratios = [measure(shape, options.activation, peers.values()) for shape in shapes]
        means = "".join(f"{ratio:9.1f}" for ratio in geometric_mean(ratios))
        print(f"{'geometric mean, ' + name:70s}{means}\n")


if __name__ == "__main__":
    main()
