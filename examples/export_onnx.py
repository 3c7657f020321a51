"""Export a whole Pipeline to ONNX, and run it in onnxruntime. Needs the onnx extra."""

import numpy as np
from onnxruntime import InferenceSession
from skl2onnx import to_onnx
from sklearn.datasets import load_breast_cancer
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

import skshallow.onnx  # registers the converters

X, y = load_breast_cancer(return_X_y=True)
X, X_test, y, y_test = train_test_split(X.astype(np.float32), y, random_state=0)
net = skshallow.ShallowNetClassifier(n_estimators=3, random_state=0)
pipeline = make_pipeline(SelectKBest(k=20), net).fit(X, y)

exported = to_onnx(pipeline, X[:1], options={"zipmap": False})
labels, probabilities = InferenceSession(exported.SerializeToString()).run(None, {"X": X_test})
print(f"Largest difference: {np.abs(probabilities - pipeline.predict_proba(X_test)).max():.1e}")
print(f"Accuracy: {np.mean(labels == y_test):.3f}")
