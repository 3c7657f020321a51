"""Register an activation in a script, and use its name in a parallel search."""

import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import GridSearchCV

from skshallow import ShallowNetClassifier, register_activation

register_activation("snake", lambda z: z + np.sin(z) ** 2, lambda z: 1 + np.sin(2 * z))

grid = {"activation": ["relu", "tanh", "snake"]}
search = GridSearchCV(ShallowNetClassifier(random_state=0), grid, n_jobs=2)
search.fit(*load_breast_cancer(return_X_y=True))

for name, score in zip(grid["activation"], search.cv_results_["mean_test_score"], strict=True):
    print(f"{name:6s} {score:.3f}")
print(f"Accuracy: {search.best_score_:.3f}")
