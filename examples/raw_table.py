"""Fit a table with text, gaps and skewed numbers, without any preprocessing of your own."""

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

from skshallow import ShallowNetClassifier

rng = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "age": rng.integers(18, 80, 3000),
        "income": rng.lognormal(10, 1, 3000),
        "city": rng.choice(["Lima", "Oslo", "Pune"], 3000),
        "member": rng.random(3000) < 0.4,
    }
)
X.loc[rng.random(3000) < 0.1, "income"] = np.nan
risk = (X.age < 30) * 2 + (X.city == "Lima") * 1.5 + X.income.isna() * 2 - X.member
y = np.where(risk + rng.normal(0, 0.3, 3000) > 1.25, "leaves", "stays")
X, X_test, y, y_test = train_test_split(X, y, random_state=0)

net = ShallowNetClassifier(random_state=0).fit(X, y)
print("The net sees:", ", ".join(net.preprocessor_.get_feature_names_out()))

newcomer = pd.DataFrame([{"age": 24, "income": None, "city": "Quito", "member": False}])
print(pd.DataFrame(net.predict_proba(newcomer), columns=net.classes_))
print(f"Accuracy: {net.score(X_test, y_test):.3f}")
