"""Export a model to ONNX, and run it in onnxruntime. Needs the onnx extra."""

import numpy as np
from onnxruntime import InferenceSession
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split

from skshallow import ShallowNetClassifier
from skshallow.onnx import export

X, X_test, y, y_test = train_test_split(*load_breast_cancer(return_X_y=True), random_state=0)
net = ShallowNetClassifier(n_estimators=3, random_state=0).fit(X, y)

session = InferenceSession(export(net).SerializeToString())
labels, probabilities = session.run(None, {"X": X_test})
print(f"Largest difference: {np.abs(probabilities - net.predict_proba(X_test)).max():.1e}")
print(f"Accuracy: {np.mean(labels == y_test):.3f}")
