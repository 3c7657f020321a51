"""A 2-3-1 net on XOR: one step of backpropagation beside its formulas, then the whole training.

Writes xor.png.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.inspection import DecisionBoundaryDisplay

from skshallow import ShallowNetClassifier
from skshallow.inspection import trace
from skshallow.optimizers import SGD
from skshallow.plotting import NetworkDisplay, TrainingCurveDisplay

X, y = np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]]), np.array([0, 1, 1, 0])

# Plain gradient descent, with none of the default recipe. max_iter=0 only builds the net.
net = ShallowNetClassifier(
    hidden_layer_sizes=3,
    activation="tanh",
    solver=SGD(momentum=0),
    learning_rate="constant",
    learning_rate_init=0.5,
    alpha=0,
    max_iter=0,
    tol=0,
    early_stopping=False,
    calibration=False,
    preprocessing=None,
    dtype="float64",
).fit(X, y)
W1, b1 = np.array([[0.5, -0.8, 0.9], [0.3, 0.8, -0.7]]), np.array([0.1, 0.5, 0.4])
W2, b2 = np.array([[0.2], [-0.5], [-0.4]]), np.array([0.0])
net.set_weights([W1, b1, W2, b2])


def show_step(X, y):
    """Print each array of the net's own passes, and check it against its formula."""
    (hidden, output), Y, m = trace(net, X, y), y[:, None], len(X)
    for formula, traced, by_hand in [
        ("Z1 = X W1 + b1", hidden.Z, X @ W1 + b1),
        ("A1 = tanh(Z1)", hidden.A, np.tanh(hidden.Z)),
        ("Z2 = A1 W2 + b2", output.Z, hidden.A @ W2 + b2),
        ("A2 = sigmoid(Z2)", output.A, 1 / (1 + np.exp(-output.Z))),
        ("dZ2 = A2 - Y", output.dZ, output.A - Y),
        ("dW2 = A1^T dZ2 / m", output.dW, hidden.A.T @ output.dZ / m),
        ("db2 = sum(dZ2) / m", output.db, output.dZ.sum(0) / m),
        ("dZ1 = dZ2 W2^T * (1 - A1^2)", hidden.dZ, output.dZ @ W2.T * (1 - hidden.A**2)),
        ("dW1 = X^T dZ1 / m", hidden.dW, X.T @ hidden.dZ / m),
        ("db1 = sum(dZ1) / m", hidden.db, hidden.dZ.sum(0) / m),
    ]:
        assert np.allclose(traced, by_hand)
        print(f"{formula:30}{np.array2string(traced, precision=4, prefix=' ' * 30)}")


print("The whole batch, m = 4")
show_step(X, y)
print("\nThe row [0, 1] alone, m = 1")
show_step(X[1:2], y[1:2])

# Each epoch is one such step: W -= 0.5 * dW and b -= 0.5 * db.
net.set_params(max_iter=1000, warm_start=True).fit(X, y)

figure, (curve, plane, diagram) = plt.subplots(1, 3, figsize=(12, 3.6), layout="constrained")
TrainingCurveDisplay.from_estimator(net, ax=curve)
DecisionBoundaryDisplay.from_estimator(
    net, X, response_method="predict_proba", eps=0.4, cmap="coolwarm", alpha=0.7, ax=plane
)
plane.scatter(*X.T, c=y, cmap="coolwarm", edgecolors="black", s=90)
NetworkDisplay.from_estimator(net, ax=diagram)
figure.savefig("xor.png")
print(f"\nAccuracy: {net.score(X, y):.3f}")
