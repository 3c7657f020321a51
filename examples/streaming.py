"""Learn from a stream with partial_fit, scoring each batch before learning from it."""

import numpy as np
from sklearn.datasets import load_digits
from sklearn.utils import gen_batches, shuffle

from skshallow import ShallowNetClassifier

X, y = shuffle(*load_digits(return_X_y=True), random_state=0)
net = ShallowNetClassifier(random_state=0).partial_fit(X[:1], y[:1], classes=range(10))

scores = []
for rows in gen_batches(len(y) - 1, 10):
    X_new, y_new = X[1:][rows], y[1:][rows]
    scores.append(net.score(X_new, y_new))
    net.partial_fit(X_new, y_new)
    if len(scores) % 30 == 0:
        print(f"After {rows.stop:4d} rows: {np.mean(scores[-30:]):.3f}")
print(f"Accuracy: {np.mean(scores[-60:]):.3f}")
