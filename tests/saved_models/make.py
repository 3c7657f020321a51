"""Writes the saved models of a new format. Those of a released format must never change.

Run from tests/: python -m saved_models.make
"""

import pickle
from pathlib import Path

import numpy as np
from helpers import customers, net
from scipy import sparse

from skshallow._saving.format import FORMAT
from skshallow.activations import LeakyReLU
from skshallow.callbacks import EarlyStopping
from skshallow.layers import (
    Activation,
    BatchNormalization,
    Dense,
    Dropout,
    GaussianNoise,
    LayerNormalization,
    PReLU,
    Residual,
    Sequential,
)
from skshallow.losses import Focal
from skshallow.optimizers import Adam
from skshallow.schedules import Constant

FOLDER = Path(__file__).parent
MODELS = {
    "default": {},
    "layers": {
        "layers": [
            GaussianNoise(0.1),
            Dense(8, LeakyReLU(0.2), l2=1e-4),
            BatchNormalization(),
            Dropout(0.1),
            Dense(8, use_bias=False),
            LayerNormalization(),
            PReLU(),
            Activation("gelu"),
        ],
        "solver": Adam(clip_norm=5.0),
        "learning_rate": Constant(warmup=10),
        "loss": Focal(1.0),
        "callbacks": [EarlyStopping(patience=5)],
        "class_weight": {"leaves": 2.0},
        "warm_start": True,
    },
    "ensemble": {"hidden_layer_sizes": (8,), "n_estimators": 3},
    "stream": {"hidden_layer_sizes": 8, "dropout": 0.1, "shuffle": False},
    "sparse_multilabel": {"hidden_layer_sizes": 16},
    "composed": {
        "layers": [Dense(8), Residual([Sequential([Dense(8, "relu")])]), Dense(1, "sigmoid")],
        "monotonic_cst": {"age": 1},
        "class_weight": "balanced",
    },
    "raw_table": {"hidden_layer_sizes": 8},
    "as_given": {"hidden_layer_sizes": 8, "preprocessing": None, "dtype": "float64"},
}


def data(name):
    if name == "raw_table":
        (X, y), rng = customers(300), np.random.RandomState(1)
        notes = [
            f"call {rng.randint(900)} was {'nice' if label == 'stays' else 'rude'}" for label in y
        ]
        since = np.datetime64("2024-01-01") + rng.randint(400, size=300).astype("m8[D]")
        shop, fee = [f"s{i}" for i in rng.randint(70, size=300)], [f"${i}.50" for i in X.age]
        return X.assign(note=notes, since=since.astype(str), shop=shop, fee=fee), y
    if name not in ("sparse_multilabel", "as_given"):
        return customers(200)
    X = np.random.RandomState(0).normal(size=(200, 6))
    if name == "as_given":
        return X, X[:, :3].argmax(1)
    return sparse.csr_matrix(X * (X > 0.3)), (X[:, :2] > 0.3) * 1


def trained(name):
    model, (X, y) = net(**MODELS[name]), data(name)
    if name != "stream":
        return model.fit(X, y)
    for start in range(0, 200, 20):
        model.partial_fit(X[start : start + 20], y[start : start + 20], classes=np.unique(y))
    return model


if __name__ == "__main__":
    folder = FOLDER / f"format_{FORMAT}"
    folder.mkdir(exist_ok=True)
    for name in MODELS:
        model, (X, y) = trained(name), data(name)
        (folder / f"{name}.pkl").write_bytes(pickle.dumps(model))
        expected = {"probabilities": model.predict_proba(X)}
        if name == "stream":
            expected["further"] = model.partial_fit(X, y).predict_proba(X)
        np.savez(folder / name, **expected)
