"""Run a search and an ensemble on a Dask cluster. Needs dask[distributed]."""

import joblib
import numpy as np
from distributed import Client, LocalCluster
from sklearn.datasets import load_digits
from sklearn.model_selection import GridSearchCV, train_test_split

from skshallow import ShallowNetClassifier, register_activation

if __name__ == "__main__":  # Dask's local workers import this file
    register_activation("snake", lambda z: z + np.sin(z) ** 2, lambda z: 1 + np.sin(2 * z))
    X, X_test, y, y_test = train_test_split(*load_digits(return_X_y=True), random_state=0)
    net = ShallowNetClassifier(random_state=0)

    # For a real cluster, give Client its scheduler's address instead.
    cluster = LocalCluster(n_workers=2, host="127.0.0.1", dashboard_address=None)
    with cluster, Client(cluster), joblib.parallel_config(backend="dask"):
        search = GridSearchCV(net, {"activation": ["relu", "snake"]}, cv=3, n_jobs=-1).fit(X, y)
        net.set_params(**search.best_params_, n_estimators=4, n_jobs=-1).fit(X, y)

    print("Best settings:", search.best_params_)
    print(f"Accuracy: {net.score(X_test, y_test):.3f}")
