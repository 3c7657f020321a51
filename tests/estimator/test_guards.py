"""Each part of the recipe, the streams and the layers, seen at work through the public API.

A net learns easy data with almost any of these parts broken, so accuracy alone guards none.
"""

import numpy as np
import pytest
from helpers import assert_same_weights, bare, net, reloaded
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit
from sklearn.metrics import log_loss

from skshallow.layers import (
    BatchNormalization,
    Dense,
    Dropout,
    GaussianNoise,
    Layer,
    LayerNormalization,
    PReLU,
)
from skshallow.optimizers import SGD, AdamW


def noisy(n_rows, n_columns=4, slope=2.0, offset=0.0, seed=0):
    """Only the first column matters."""
    rng = np.random.RandomState(seed)
    X = rng.normal(size=(n_rows, n_columns))
    return X, (rng.rand(n_rows) < expit(slope * X[:, 0] + offset)).astype(int)


def separable(n_rows, share=0.5):
    rng = np.random.RandomState(0)
    y = (np.arange(n_rows) < share * n_rows).astype(int)
    return rng.normal(size=(n_rows, 3)) + 8 * y[:, None], y


def spy():
    """Return a layer that changes nothing, and the batches and gradients that pass through it."""
    batches, gradients = [], []

    class Spy(Layer):
        def bind(self, io):
            def forward():
                io.out[...] = io.x
                if io.training:
                    batches.append(io.x.copy())

            def backward():
                io.d_x[...] = io.d_out
                if io.training:
                    gradients.append(io.d_out.copy())

            return forward, backward

    return Spy(), batches, gradients


def rows_by_epoch(X, y, **params):
    """Return the numbers of the rows that each epoch trained on, in their order."""
    layer, batches, _ = spy()
    epochs = []

    def collect(run):
        epochs.append(np.rint(np.concatenate(batches)[:, -1] * len(X)).astype(int))
        batches.clear()

    settings = {"layers": [layer, Dense(8, "relu")], "preprocessing": None, "callbacks": [collect]}
    net(**settings | params).fit(np.c_[X, np.arange(len(X)) / len(X)], y)
    return epochs


def descent(rate, solver=None, **params):
    """Plain gradient descent in double precision, whose steps can be worked out by hand."""
    plain = {"solver": solver or SGD(momentum=0), "alpha": 0.0, "dtype": "float64"}
    return bare(learning_rate_init=rate, **plain | params)


def started(model, X, y):
    return model.partial_fit(X, y, classes=[0, 1])


# The recipe


def test_a_default_fit_holds_rows_out_and_ends_on_all():
    epochs = rows_by_epoch(*noisy(4000))
    assert len(set(epochs[0])) == 3600
    assert set(epochs[1]) == set(epochs[0])
    assert sorted(epochs[-1]) == list(range(4000))


def test_asked_for_early_stopping_never_trains_on_the_hold_out():
    epochs = rows_by_epoch(*noisy(4000), early_stopping=True)
    assert len(set(np.concatenate(epochs))) == 3600


def test_a_small_table_holds_out_a_larger_share():
    assert len(rows_by_epoch(*noisy(200))[0]) == 150


@pytest.mark.parametrize("seed", range(3))
def test_the_hold_out_has_each_class_s_share(seed):
    X, y = noisy(1000)[0], np.repeat(np.arange(5), [500, 200, 150, 100, 50])
    trained = rows_by_epoch(X, y, max_iter=4, validation_fraction=0.1, random_state=seed)[0]
    assert_allclose(np.bincount(y[trained]), [450, 180, 135, 90, 45], atol=1)


def test_each_epoch_has_a_new_order_unless_shuffling_is_off():
    first, second, *_ = rows_by_epoch(*noisy(300))
    assert np.mean(first == second) < 0.1
    assert all((np.diff(rows) > 0).all() for rows in rows_by_epoch(*noisy(300), shuffle=False))


def test_the_automatic_batches_leave_no_scrap():
    layer, batches, _ = spy()
    started(bare(layers=[layer, Dense(4, "relu")]), *noisy(323))
    sizes = [len(batch) for batch in batches]
    assert sum(sizes) == 323
    assert min(sizes) >= max(sizes) / 2


def test_labels_are_smoothed_and_the_temperature_undoes_it():
    X, y = separable(2000)
    model = net().fit(X, y)
    assert min(model.loss_curve_) > 0.05  # the entropy of the smoothed labels
    assert model.temperature_ < 0.9
    assert log_loss(y, model.predict_proba(X)) < 0.008


def test_labels_are_not_smoothed_without_a_temperature():
    model = net(calibration=False).fit(*separable(2000))
    assert min(model.loss_curve_) < 0.01
    assert model.temperature_ == 1


def test_smoothing_does_not_inflate_a_rare_class():
    # Toward the frequencies, the least loss is about 0.011; toward a half each, 0.088.
    assert min(net().fit(*separable(2000, share=0.02)).loss_curve_) < 0.04


def test_the_temperature_cools_an_overconfident_net():
    X, y = noisy(600, 30, slope=1)
    X_test, y_test = noisy(2000, 30, slope=1, seed=1)
    model = bare(hidden_layer_sizes=64, max_iter=60, calibration=True).fit(X, y)
    assert model.temperature_ > 3
    assert log_loss(y_test, model.predict_proba(X_test)) < 0.8


def test_a_net_starts_at_the_class_frequencies():
    X, y = noisy(1000, slope=0, offset=-3)
    first = []
    watch = [lambda run: first.append(run.model.predict_proba(X)[:, 1].mean()) or True]
    net(learning_rate_init=1e-7, calibration=False, callbacks=watch).fit(X, y)
    assert first[0] == pytest.approx(y.mean(), rel=0.25)


def test_a_rare_class_ends_at_its_frequency():
    for seed in range(3):
        X, y = noisy(3000, offset=-5, seed=seed)
        assert net().fit(X, y).predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), rel=0.02)


def test_the_rate_warms_up_and_ends_near_zero():
    rates = net(learning_rate_init=0.01).fit(*noisy(500)).history_["learning_rate"]
    assert rates[0] < 0.9 * max(rates)
    assert 0.008 < max(rates) <= 0.01
    assert rates[-1] < 0.1 * max(rates)


def test_a_lower_rate_gets_more_epochs():
    def epochs(rate):
        planned = []
        watch = [lambda run: planned.append(run.max_epochs) or True]
        net(learning_rate_init=rate, callbacks=watch).fit(*noisy(500))
        return planned[0]

    assert epochs(1e-3) > 2 * epochs("auto")


def test_the_width_grows_with_the_rows():
    small, large = (net(callbacks=[lambda run: True]).fit(*noisy(n)) for n in (200, 8000))
    assert small.coefs_[0].shape[1] * 2 <= large.coefs_[0].shape[1]


def test_the_first_weights_start_small():
    first = []
    watch = [lambda run: first.append(run.model.coefs_[0]) or True]
    net(learning_rate_init=1e-7, callbacks=watch).fit(*noisy(300, 20))
    assert first[0].std() < 0.5 / np.sqrt(20)


def test_useless_columns_fade():
    def typical_share(shrinkage):
        model = net(early_stopping=False, column_shrinkage=shrinkage)
        sizes = np.linalg.norm(model.fit(*noisy(3000, 20, slope=8)).coefs_[0], axis=1)
        return np.median(sizes) / sizes.max()

    assert typical_share(0.3) < typical_share("auto") < 0.95 * typical_share(0.0)


def test_early_stopping_returns_to_the_best_epoch():
    X, y = noisy(300, 30, slope=1)
    weights = {}
    watch = [lambda run: weights.update({run.epoch: run.model.get_weights()})]
    model = net(early_stopping=True, callbacks=watch).fit(X, y)
    assert model.best_epoch_ < model.n_iter_
    assert_array_equal(model.get_weights()[0], weights[model.best_epoch_][0])


def test_validation_rows_count_by_their_weights():
    (X, y), (X_val, y_val) = noisy(300), noisy(200, seed=1)
    weights = np.where(y_val, 5.0, 1.0)
    model = bare(early_stopping=True).fit(X, y, X_val=X_val, y_val=y_val, sample_weight_val=weights)
    expected = log_loss(y_val, model.predict_proba(X_val), sample_weight=weights)
    assert model.history_["val_loss"][model.best_epoch_ - 1] == pytest.approx(expected, rel=1e-4)


def test_weights_that_sum_to_one_do_not_inflate_the_automatic_penalty():
    X, y = noisy(300)
    plain, weighted = (
        bare(solver="lbfgs", dtype="float64", hidden_layer_sizes=()).fit(X, y, weights)
        for weights in (None, np.full(300, 1 / 300))
    )
    assert_allclose(weighted.coefs_[0], plain.coefs_[0], atol=1e-3)


def test_the_nets_of_an_ensemble_differ_though_their_settings_are_the_same():
    one, other = (
        bare(n_estimators=2, dropout=0.0, column_shrinkage=0.0).fit(*noisy(200)).estimators_
    )
    assert not np.array_equal(one.get_weights()[0], other.get_weights()[0])


# The update


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_the_loss_curve_includes_the_penalties():
    X, y = noisy(100)
    layers = [Dense(8, "tanh", l1=0.01, l2=0.02)]
    model = descent(1e-12, layers=layers, alpha=3.0, batch_size=50, max_iter=1).fit(X, y)
    first, last = model.coefs_
    penalty = 3.0 * (np.sum(first**2) + np.sum(last**2)) / (2 * 50)
    penalty += 0.01 * np.abs(first).sum() + 0.02 * np.sum(first**2)
    assert model.loss_curve_[0] == pytest.approx(log_loss(y, model.predict_proba(X)) + penalty)


@pytest.mark.parametrize(
    ("params", "step"),
    [
        ({"alpha": 5.0}, lambda w: 5.0 * w / 20),
        ({"layers": [Dense(8, "tanh", l2=0.3)]}, lambda w: 0.6 * w),
        ({"layers": [Dense(8, "tanh", l1=0.3)]}, lambda w: 0.3 * np.sign(w)),
        ({"solver": AdamW(weight_decay=0.3)}, lambda w: 0.3 * w),
    ],
    ids=["alpha", "l2", "l1", "weight_decay"],
)
def test_penalties_pull_on_the_weights_of_an_empty_column(params, step):
    X, y = noisy(20)
    X[:, 3] = 0
    model = started(descent(0.1, **params), X, y)
    before = model.coefs_[0][3].copy()
    assert_allclose(model.partial_fit(X, y).coefs_[0][3], before - 0.1 * step(before))


def test_biases_are_neither_penalised_nor_decayed():
    X, y = np.zeros((20, 2)), (np.arange(20) < 4).astype(int)
    solver = AdamW(weight_decay=0.5)
    model = descent(0.05, solver, hidden_layer_sizes=(), alpha=5.0)
    for _ in range(300):
        started(model, X, y)
    assert model.predict_proba(X)[0, 1] == pytest.approx(0.2, abs=1e-3)


@pytest.mark.parametrize(("clip", "order"), [("clip_norm", 2), ("clip_value", np.inf)])
def test_clipping_bounds_the_step(clip, order):
    X, y = noisy(20)
    model = started(descent(1.0, SGD(momentum=0, **{clip: 1e-3})), X, y)
    before = np.concatenate(model.get_weights(), axis=None)
    after = np.concatenate(model.partial_fit(X, y).get_weights(), axis=None)
    assert np.linalg.norm(after - before, order) == pytest.approx(1e-3)


def test_decayed_weights_become_zero_and_not_denormal():
    X, y = noisy(100)
    X[:, 3] = 0
    solver = AdamW(weight_decay=1.0)
    model = descent(0.1, solver, dtype="float32", batch_size=5)
    for _ in range(55):
        started(model, X, y)
    assert not model.coefs_[0][3].any()


@pytest.mark.parametrize("solver", ["adam", "sgd"])
def test_wide_sparse_steps_are_dense_steps_where_every_batch_has_the_same_columns(solver):
    values, y = noisy(64)
    X = np.zeros((64, 5000))
    X[:, [7, 900, 2500, 4999]] = values
    settings = {"solver": solver, "alpha": 0.0, "batch_size": 16, "dtype": "float64"}
    dense, thin = bare(**settings), bare(**settings)
    for _ in range(5):
        started(dense, X, y)
        started(thin, sparse.csr_array(X), y)
    for mine, theirs in zip(thin.get_weights(), dense.get_weights(), strict=True):
        assert_allclose(mine, theirs, atol=1e-9)


# Streams


def streamed(model, X, y, size):
    for start in range(0, len(y), size):
        started(model, X[start : start + size], y[start : start + size])
    return model


@pytest.mark.parametrize("n_estimators", [1, 2])
def test_a_batch_that_fails_after_its_steps_changes_nothing(n_estimators):
    X, y = noisy(200)
    armed = []

    def fail(run):
        if armed:
            raise KeyboardInterrupt

    model = streamed(net(callbacks=[fail], n_estimators=n_estimators), X, y, 50)
    weights, before = model.get_weights(), model.predict_proba(X)
    armed.append(True)
    with pytest.raises(KeyboardInterrupt):
        model.partial_fit(3 * X + 5, 1 - y)
    for now, then in zip(model.get_weights(), weights, strict=True):
        assert_array_equal(now, then)
    assert_array_equal(model.predict_proba(X), before)
    assert_array_equal(reloaded(model.set_params(callbacks=None)).predict_proba(X), before)


def test_a_stream_of_batches_is_an_epoch_of_a_fit():
    X, y = noisy(128)[0], np.arange(128) % 2
    settings = {"batch_size": 32, "shuffle": False, "dtype": "float64"}
    whole = started(bare(**settings), X, y)
    assert_same_weights(streamed(bare(**settings), X, y, 32), whole)


def test_a_default_stream_is_calm():
    X, y = noisy(3200, slope=1)
    model = streamed(net(), X[:3000], y[:3000], 10)
    moves = []
    for start in range(3000, 3200, 10):
        before = model.predict_proba(X[:200])
        model.partial_fit(X[start : start + 10], y[start : start + 10])
        moves.append(np.abs(model.predict_proba(X[:200]) - before).mean())
    assert np.mean(moves) < 0.0018  # the latest weights move by 0.003


def test_a_default_stream_follows_a_drift():
    X, y = noisy(9000, slope=6)
    y[6000:] = 1 - y[6000:]
    assert streamed(net(), X, y, 30).score(X[6000:], y[6000:]) > 0.85


def test_a_stream_outgrows_the_class_frequencies_of_its_first_batch():
    X, y = noisy(64, slope=0)
    model = started(net(), X[:32], np.zeros(32, int)).partial_fit(X[32:], y[32:])
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(y[32:].mean() / 2, abs=0.1)


def test_a_stream_outgrows_the_scale_of_its_first_batch():
    X, y = noisy(3000, slope=8)
    X[:10] = X[:10] * 1e-4 + 4
    assert streamed(net(), X, y, 10).score(X[10:], y[10:]) > 0.9


def test_a_stream_heeds_sample_weights():
    X, y = noisy(200, slope=0)
    model = bare(hidden_layer_sizes=(), learning_rate_init=0.05)
    started(model, X, y)
    for _ in range(20):
        model.partial_fit(X, y, sample_weight=np.where(y, 9.0, 1.0))
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(0.9, abs=0.03)


def test_a_stream_heeds_a_parameter_that_is_set_as_an_attribute():
    X, y = noisy(50)
    model = started(bare(), X, y)
    model.learning_rate_init = 0.125
    assert model.partial_fit(X, y).history_["learning_rate"][-1] == 0.125


def test_an_endless_stream_keeps_a_bounded_history():
    model = streamed(bare(), *noisy(700), 1)
    assert 100 < len(model.loss_curve_) <= 500


# Layers


def through(layer, X):
    """Return the batches that a first layer puts out while training."""
    after, batches, _ = spy()
    settings = {"batch_size": 100, "shuffle": False, "dtype": "float64"}
    model = bare(layers=[layer, after, Dense(2)], **settings)
    started(model, X, np.arange(len(X)) % 2)
    return np.array(batches), model


def test_gaussian_noise_has_its_spread_is_fresh_and_ends_with_training():
    X = np.ones((400, 20))
    batches, model = through(GaussianNoise(0.3), X)
    assert batches.mean() == pytest.approx(1, abs=0.02)
    assert batches.std() == pytest.approx(0.3, rel=0.05)
    assert abs(np.corrcoef(batches[0].ravel(), batches[1].ravel())[0, 1]) < 0.1
    assert_array_equal(model.hidden_activations(X, 0), X)


def test_dropout_drops_its_share_keeps_the_mean_is_fresh_and_ends_with_training():
    X = np.ones((400, 20))
    batches, model = through(Dropout(0.2), X)
    assert_allclose(np.unique(batches), [0, 1.25])
    assert np.mean(batches == 0) == pytest.approx(0.2, abs=0.02)
    assert abs(np.corrcoef(batches[0].ravel(), batches[1].ravel())[0, 1]) < 0.1
    assert_array_equal(model.hidden_activations(X, 0), X)


def test_no_gradient_passes_a_dropped_unit():
    (before, _, gradients), (after, batches, _) = spy(), spy()
    started(bare(layers=[Dense(8), before, Dropout(0.5), after], batch_size=50), *noisy(100))
    assert_array_equal(np.array(gradients) == 0, np.array(batches) == 0)


def test_the_dropout_parameter_is_a_dropout_layer():
    X, y = noisy(100)
    short = bare(dropout=0.3).fit(X, y)
    assert_same_weights(short, bare(layers=[Dense(8, "relu"), Dropout(0.3)]).fit(X, y))
    assert not np.array_equal(short.coefs_[0], bare().fit(X, y).coefs_[0])


def test_layer_normalization_standardises_each_row():
    X = noisy(100, 6)[0] * 3 + 5
    expected = (X - X.mean(1, keepdims=True)) / np.sqrt(X.var(1, keepdims=True) + 0.5)
    assert_allclose(through(LayerNormalization(epsilon=0.5), X)[0][0], expected)


def test_batch_normalization_standardises_each_unit_and_predicts_by_its_averages():
    X = noisy(300, 6)[0] * 3 + np.arange(300)[:, None] / 10
    batches, model = through(BatchNormalization(momentum=0.5, epsilon=0.5), X)
    parts = X.reshape(3, 100, 6)
    assert_allclose(batches[0], (parts[0] - parts[0].mean(0)) / np.sqrt(parts[0].var(0) + 0.5))
    scale, shift, mean, variance = model.get_weights()[:4]
    assert_allclose(mean, [0.25, 0.25, 0.5] @ parts.mean(1))
    assert_allclose(variance, [0.25, 0.25, 0.5] @ parts.var(1))
    expected = (X - mean) / np.sqrt(variance + 0.5) * scale + shift
    assert_allclose(model.hidden_activations(X, 0), expected)


def test_prelu_starts_at_its_slope_and_learns():
    X = noisy(300)[0]
    batches, model = through(PReLU(0.1), X)
    assert_allclose(batches[0], np.where(X > 0, X, 0.1 * X)[:100])
    assert (model.get_weights()[0] != 0.1).all()


def test_a_dense_layer_without_bias_keeps_zero_at_zero():
    X, y = noisy(100)
    model = bare(layers=[Dense(4, use_bias=False), Dense(4, use_bias=False)]).fit(X + 1, y)
    assert not model.hidden_activations(np.zeros((1, 4))).any()
