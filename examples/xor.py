"""The textbook 2-3-1 net learns XOR by plain gradient descent. Writes xor.png."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.inspection import DecisionBoundaryDisplay

from skshallow import ShallowNetClassifier
from skshallow.optimizers import SGD
from skshallow.plotting import NetworkDisplay, TrainingCurveDisplay

X, y = np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]]), np.array([0, 1, 1, 0])
net = ShallowNetClassifier(
    hidden_layer_sizes=3,
    activation="tanh",
    solver=SGD(momentum=0),
    learning_rate="constant",
    learning_rate_init=0.5,
    alpha=0,
    batch_size=4,
    max_iter=1000,
    tol=0,
    early_stopping=False,
    calibration=False,
    preprocessing=None,
    dtype="float64",
    random_state=0,
).fit(X, y)

figure, (curve, plane, diagram) = plt.subplots(1, 3, figsize=(12, 3.6), layout="constrained")
TrainingCurveDisplay.from_estimator(net, ax=curve)
DecisionBoundaryDisplay.from_estimator(
    net, X, response_method="predict_proba", eps=0.4, cmap="coolwarm", alpha=0.7, ax=plane
)
plane.scatter(*X.T, c=y, cmap="coolwarm", edgecolors="black", s=90)
NetworkDisplay.from_estimator(net, ax=diagram)
figure.savefig("xor.png")
print(f"Accuracy: {net.score(X, y):.3f}")
