"""What each part of the default recipe is worth: the defaults without it, over the defaults.

With --tuning, what each of the settings that users would try is worth.
"""

import argparse
from functools import partial

import pandas as pd
from common import print_machine
from protocol import add_arguments, load_tables, ratios, score_all, summary

from skshallow import ShallowNetClassifier, TableEncoder

VARIANTS = {
    "defaults": {},
    "no quantile bins": {"preprocessing": TableEncoder(max_bins=0)},
    "no decorrelation": {"preprocessing": TableEncoder(decorrelate=False)},
    "no column shrinkage": {"column_shrinkage": 0},
    "no label smoothing": {"loss": "cross_entropy"},
    "no smoothing or calibration": {"calibration": False},
    "no final epochs on all rows": {"early_stopping": True},
    "no early stopping": {"early_stopping": False},
    "plain Adam": {"solver": "adam"},
    "He initialisation": {"initializer": "he_uniform"},
    "with dropout 0.15": {"dropout": 0.15},
}
TUNING = {
    "defaults": {},
    "n_estimators=2": {"n_estimators": 2},
    "n_estimators=3": {"n_estimators": 3},
    "hidden_layer_sizes=(256, 128)": {"hidden_layer_sizes": (256, 128)},
    "max_iter=100": {"max_iter": 100},
    "dropout=0.2": {"dropout": 0.2},
    "column_shrinkage=0.15": {"column_shrinkage": 0.15},
    "learning_rate_init=0.005": {"learning_rate_init": 0.005},
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_arguments(parser)
    parser.add_argument("--tuning", action="store_true")
    options = parser.parse_args()
    print_machine()
    variants = TUNING if options.tuning else VARIANTS
    makers = {name: partial(ShallowNetClassifier, **params) for name, params in variants.items()}
    results = score_all(makers, load_tables(options.folder), options.splits, options.rows)
    means = pd.DataFrame({name: summary(results, name, "defaults") for name in variants})
    by_table = pd.DataFrame({name: ratios(results, name, "defaults").log_loss for name in variants})
    means.loc["best table"], means.loc["worst table"] = by_table.min(), by_table.max()
    print(means.T.round(3).to_string())


if __name__ == "__main__":
    main()
