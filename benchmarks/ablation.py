"""What each part of the default recipe is worth: the defaults without it, over the defaults."""

import argparse
from functools import partial

import pandas as pd
from common import print_machine
from protocol import add_arguments, load_tables, score_all, summary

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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_arguments(parser)
    options = parser.parse_args()
    print_machine()
    makers = {name: partial(ShallowNetClassifier, **params) for name, params in VARIANTS.items()}
    results = score_all(makers, load_tables(options.folder), options.splits, options.rows)
    means = pd.DataFrame({name: summary(results, name, "defaults") for name in VARIANTS})
    print(means.T.round(3).to_string())


if __name__ == "__main__":
    main()
