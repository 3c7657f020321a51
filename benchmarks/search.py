"""A whole GridSearchCV over a Pipeline, with one and two workers that are already running."""

from functools import partial

from common import fixed_epochs, numbers, print_machine, race
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from skshallow import ShallowNetClassifier

GRID = {"net__hidden_layer_sizes": [(64,), (128,)], "net__alpha": [1e-4, 1e-2]}
PAIRS = {
    "equal work": (ShallowNetClassifier.from_mlp(fixed_epochs(60)), fixed_epochs(60)),
    "defaults": (ShallowNetClassifier(random_state=0), MLPClassifier(random_state=0)),
}


def main():
    print_machine()
    X, y = numbers(7000, 24, 4)
    for name, nets in PAIRS.items():
        pipelines = [Pipeline([("scale", StandardScaler()), ("net", net)]) for net in nets]
        searches = [GridSearchCV(p, GRID, n_jobs=n_jobs) for n_jobs in (1, 2) for p in pipelines]
        ours_1, theirs_1, ours, theirs = race(*(partial(s.fit, X, y) for s in searches), rounds=2)
        print(
            f"{name}: {ours:.2f} s against {theirs:.2f} s with n_jobs=2, {theirs / ours:.1f}x; "
            f"gain over n_jobs=1 {ours_1 / ours:.2f} against {theirs_1 / theirs:.2f}; "
            f"best score {searches[2].best_score_:.3f} against {searches[3].best_score_:.3f}"
        )


if __name__ == "__main__":
    main()
