"""Tune a Pipeline in parallel, save it, load it, and predict."""

import tempfile
from pathlib import Path

import joblib
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import Pipeline

from skshallow import ShallowNetClassifier

X, X_test, y, y_test = train_test_split(*load_digits(return_X_y=True), random_state=0)
pipeline = Pipeline([("pca", PCA(30)), ("net", ShallowNetClassifier(random_state=0))])
grid = {"net__activation": ["relu", "gelu"], "net__dropout": [0.0, 0.2]}
search = GridSearchCV(pipeline, grid, cv=3, n_jobs=2).fit(X, y)
print("Best settings:", search.best_params_)

with tempfile.TemporaryDirectory() as folder:
    path = Path(folder) / "digits.joblib"
    joblib.dump(search.best_estimator_, path)
    model = joblib.load(path)

print("Predicted:", model.predict(X_test[:10]))
print("True:     ", y_test[:10])
print(f"Accuracy: {model.score(X_test, y_test):.3f}")
