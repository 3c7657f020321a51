"""Memory beyond the input, and time against rows. Needs 4 GB of temporary disk space."""

import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
from common import fixed_epochs, mixed_table, numbers, print_machine, race
from threadpoolctl import threadpool_limits

from skshallow import ShallowNetClassifier


def peak_megabytes(call):
    """The most memory that Python and NumPy allocate during the call. Mapped files don't count."""
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def nets():
    yield "equal work", ShallowNetClassifier.from_mlp(fixed_epochs(3))
    yield "defaults", ShallowNetClassifier(max_iter=3, random_state=0)


def fitting():
    X, y = numbers(2_000_000, 50, 3)
    for name, net in nets():
        peak = peak_megabytes(partial(net.fit, X, y))
        print(f"fit, {name}: {peak:.0f} MB; a float32 copy of X is {X.size * 4 / 1e6:.0f} MB")
        small, large = race(*(partial(net.fit, X[:n], y[:n]) for n in (200_000, 2_000_000)))
        print(f"  ten times the rows: {large / small:.1f} times the time")


def memmap():
    block, labels = numbers(100_000, 100, 2)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "X"
        with path.open("wb") as file:
            for _ in range(100):
                block.astype(np.float32).tofile(file)
        X, y = np.memmap(path, np.float32, "r", shape=(10_000_000, 100)), np.tile(labels, 100)
        for name, net in nets():
            peak = peak_megabytes(partial(net.set_params(max_iter=2).fit, X, y))
            print(f"fit on a {X.nbytes / 1e9:.0f} GB memmap, {name}: {peak:.0f} MB")


def prediction():
    for kind, (X, y) in {
        "array": numbers(5_000_000, 20, 3),
        "frame": mixed_table(5_000_000),
    }.items():
        net = ShallowNetClassifier(random_state=0).fit(X[:5000], y[:5000])
        beyond = peak_megabytes(partial(net.predict_proba, X)) - len(y) * len(net.classes_) * 8e-6
        print(f"predict_proba, 5,000,000 rows, {kind}: the output and {beyond:.0f} MB")


if __name__ == "__main__":
    print_machine()
    with threadpool_limits(1):
        fitting()
        memmap()
        prediction()
