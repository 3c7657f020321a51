"""Build the hidden stack from layers, and watch the fit with callbacks."""

import tempfile
from pathlib import Path

from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from skshallow import ShallowNetClassifier
from skshallow.callbacks import CSVLogger, EarlyStopping
from skshallow.layers import Activation, BatchNormalization, Dense, Dropout
from skshallow.optimizers import AdamW
from skshallow.schedules import Cosine


def report(run):
    if run.epoch % 10 == 0:
        print(f"Epoch {run.epoch}: validation accuracy {run.logs['val_score']:.3f}")


X, X_test, y, y_test = train_test_split(*load_digits(return_X_y=True), random_state=0)
with tempfile.TemporaryDirectory() as folder:
    log = Path(folder) / "fit.csv"
    net = ShallowNetClassifier(
        layers=[Dense(64), BatchNormalization(), Activation("gelu"), Dropout(0.1)],
        solver=AdamW(weight_decay=0.05),
        learning_rate=Cosine(warmup=0.05),
        max_iter=40,
        callbacks=[EarlyStopping(patience=15), CSVLogger(log), report],
        random_state=0,
    ).fit(X, y)
    print(*log.read_text().splitlines()[:3], sep="\n")

net.summary()
print(f"Accuracy: {net.score(X_test, y_test):.3f}")
