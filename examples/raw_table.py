"""Fit a table with a date, an id, free text and gaps, without any preprocessing of your own."""

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

from skshallow import ShallowNetClassifier

rng, n = np.random.default_rng(0), 12_000
words = ["deliver", "back", "door", "gift", "wrap", "call", "first", "unsure", "size", "fit", "ask"]
shops = rng.integers(300, size=n)
X = pd.DataFrame(
    {
        "placed_at": pd.Timestamp("2025") + pd.to_timedelta(rng.integers(500_000, size=n), "min"),
        "shop": [f"s{shop}" for shop in shops],
        "note": [" ".join(rng.choice(words, 5)) for _ in range(n)],
        "price": np.where(rng.random(n) < 0.1, np.nan, rng.lognormal(4, 1, n)),
    }
)
risk = 2 * (X.placed_at.dt.hour < 6) + rng.normal(size=300)[shops] + 2 * X.note.str.contains("size")
y = np.where(risk + (X.price > 100) + rng.normal(0, 0.1, n) > 1.5, "returned", "kept")
X, X_test, y, y_test = train_test_split(X, y, random_state=0)

net = ShallowNetClassifier(random_state=0).fit(X, y)
print("The columns were read as:", net.feature_types_)

order = {"placed_at": "2026-03-02T02:30", "shop": "s17", "note": "Unsure about the size!"}
print(pd.DataFrame(net.predict_proba([order]), columns=net.classes_))
print(f"Accuracy: {net.score(X_test, y_test):.3f}")
