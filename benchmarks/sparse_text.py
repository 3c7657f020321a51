"""Made-up documents as TF-IDF rows: cost against width, then speed and accuracy against MLP."""

from functools import partial

import numpy as np
from common import fixed_epochs, print_machine, race
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_limits

from skshallow import ShallowNetClassifier


def documents(n_rows, n_words, n_topics=8, length=80, seed=0):
    """Words follow Zipf's law, and each topic favours some of them."""
    rng = np.random.default_rng(seed)
    odds = np.exp(0.55 * rng.standard_normal((n_topics, n_words))) / (np.arange(n_words) + 30)
    cumulative = np.cumsum(odds / odds.sum(1, keepdims=True), 1)
    y = rng.integers(n_topics, size=n_rows)
    words = np.concatenate([np.searchsorted(cumulative[k], rng.random(length)) for k in y])
    cells = np.repeat(np.arange(n_rows), length), rng.permutation(n_words)[words]
    counts = sparse.csr_matrix((np.ones(len(words)), cells), (n_rows, n_words))
    return TfidfTransformer().fit_transform(counts), y


def main():
    print_machine()
    print("The same 80 words a row, spread over more columns:")
    X, y = documents(4000, 20_000)
    for width in (20_000, 100_000, 500_000):
        spread = X.data, X.indices * (width // 20_000), X.indptr
        wide = sparse.csr_matrix(spread, (4000, width))
        nets = [ShallowNetClassifier.from_mlp(fixed_epochs(n)) for n in (5, 15)]
        short, long = race(*(partial(net.fit, wide, y) for net in nets), rounds=2)
        print(f"{width:9,} columns: {(long - short) / 200 * 1e3:.1f} ms a step")

    X, y = documents(7000, 100_000)
    models = {
        "MLPClassifier": MLPClassifier(random_state=0),
        "from_mlp": ShallowNetClassifier.from_mlp(MLPClassifier(random_state=0)),
        "defaults": ShallowNetClassifier(random_state=0),
    }
    print("4,000 rows of 100,000 columns:")
    for name, model in models.items():
        (seconds,) = race(partial(model.fit, X[:4000], y[:4000]), rounds=1)
        accuracy = model.score(X[4000:], y[4000:])
        print(f"{name:14s}{seconds:7.2f} s, {model.n_iter_:3d} epochs, accuracy {accuracy:.3f}")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
