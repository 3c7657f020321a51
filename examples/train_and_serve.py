"""Train with a custom activation, then serve from a process that has never heard of it."""

import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from sklearn.datasets import load_wine
from sklearn.model_selection import train_test_split

X, X_test, y, y_test = train_test_split(*load_wine(return_X_y=True), random_state=0)


def train(path):
    from skshallow import ShallowNetClassifier, register_activation

    register_activation("bent", lambda z: z + np.tanh(z), lambda z: 2 - np.tanh(z) ** 2)
    net = ShallowNetClassifier(activation="bent", random_state=0).fit(X, y)
    path.write_bytes(pickle.dumps(net))
    print(f"Saved {path.stat().st_size:,} bytes", flush=True)


def serve(path):
    net = pickle.loads(path.read_bytes())  # load only files that you trust
    answers = [net.predict([row])[0] for row in X_test]
    print(f"Accuracy: {np.mean(answers == y_test):.3f}")


if len(sys.argv) > 1:
    serve(Path(sys.argv[1]))
else:
    with tempfile.TemporaryDirectory() as folder:
        train(Path(folder) / "wine.pkl")
        subprocess.run([sys.executable, __file__, Path(folder) / "wine.pkl"], check=True)
