"""Error, log loss and time of skshallow and its peers, all at their default settings."""

import argparse
from pathlib import Path

import pandas as pd
from common import print_machine
from protocol import add_arguments, clear_losses, load_tables, models, score_all, summary


def plot(results, path):
    import matplotlib.pyplot as plt

    labels = {
        "skshallow": "skshallow",
        "skshallow_5": "skshallow, 5 nets",
        "mlp": "MLPClassifier",
        "hgb": "HistGradientBoosting",
        "realmlp": "RealMLP",
        "catboost": "CatBoost",
    }
    figure, ax = plt.subplots(figsize=(6.4, 3.6), layout="constrained")
    for model in results.model.unique():
        point = summary(results, model, "mlp")[["fit_seconds", "error"]]
        ax.plot(*point, "o", color="C0" if model.startswith("skshallow") else "gray")
        label = labels.get(model, model)
        ax.annotate(label, point, xytext=(0, 7), textcoords="offset points", ha="center")
    ax.set(xscale="log", xlabel="Fit time / MLPClassifier's", ylabel="Error / MLPClassifier's")
    ax.margins(0.15)
    figure.savefig(path, dpi=120)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_arguments(parser)
    parser.add_argument(
        "--scores",
        type=Path,
        help="a CSV of model, table, error, log_loss and fit_seconds on split 0, for absent peers",
    )
    parser.add_argument("--skip", nargs="*", default=[], help="models to leave out")
    parser.add_argument("--save", type=Path, help="write every figure into this CSV file")
    parser.add_argument("--plot", type=Path, help="draw error against fit time into this file")
    options = parser.parse_args()
    print_machine()
    makers = {name: make for name, make in models().items() if name not in options.skip}
    results = score_all(makers, load_tables(options.folder), options.splits, options.rows)
    if options.scores:
        given = pd.read_csv(options.scores).assign(split=0)
        results = pd.concat([results, given[~given.model.isin(makers)]])
    if options.save:
        results.to_csv(options.save, index=False)
    for figure in ("error", "log_loss", "fit_seconds"):
        table = results.pivot_table(figure, "table", "model", sort=False)
        print(f"\n{figure}\n{table.round(4).to_string()}")
    peers = [model for model in results.model.unique() if not model.startswith("skshallow")]
    pairs = [(ours, peer) for ours in ("skshallow", "skshallow_5") for peer in peers]
    pairs.append(("skshallow_5", "skshallow"))
    means = pd.DataFrame({" / ".join(pair): summary(results, *pair) for pair in pairs})
    print(f"\nGeometric means over the tables\n{means.T.round(3).to_string()}")
    print("\nClearly worse than mlp on:", clear_losses(results, "skshallow", "mlp") or "no table")
    if options.plot:
        plot(results, options.plot)


if __name__ == "__main__":
    main()
