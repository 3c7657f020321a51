"""A setting acts, or an error says why it cannot; and what "auto" chose can be read."""

import numpy as np
import pytest
from helpers import assert_same_weights, bare, net, noisy_rows
from numpy.testing import assert_allclose
from sklearn.neural_network import MLPClassifier

from skshallow import ShallowNetClassifier, TableEncoder
from skshallow._training import run, sizing
from skshallow.callbacks import Callback, EarlyStopping, TimeLimit
from skshallow.layers import Dense, GaussianNoise


class PerBatch(Callback):
    def on_batch_end(self, run):
        pass


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"solver": "lbfgs", "column_shrinkage": 0.1}, "L-BFGS takes none"),
        ({"callbacks": [PerBatch()]}, "on_batch_end would never be called"),
        ({"preprocessing": TableEncoder([0]), "categorical_features": [1]}, "Keep one"),
        ({"learning_rate": lambda clock: -1}, "factor of 0 or more"),
    ],
)
def test_what_cannot_act_is_refused(wine, params, message):
    with pytest.raises((ValueError, TypeError), match=message):
        net(**params).fit(*wine)


def test_patience_acts_beside_a_callback(wine):
    patient = {"callbacks": [EarlyStopping(patience=100)], "max_iter": 30}
    assert net(**patient).fit(*wine).n_iter_ == 30
    assert net(**patient, n_iter_no_change=2, tol=10).fit(*wine).n_iter_ == 4


def test_shrinkage_acts_behind_a_layer_without_a_matrix():
    layers = [GaussianNoise(0.01), Dense(8, "relu")]
    free, shrunk = (net(layers=layers, column_shrinkage=s).fit(*noisy_rows(400)) for s in (0, 0.5))
    assert np.abs(shrunk.coefs_[0][4:8]).mean() < np.abs(free.coefs_[0][4:8]).mean() / 3


def test_a_scorer_gets_a_holdout(wine):
    model = net(scoring="f1_macro", early_stopping=False, calibration=False).fit(*wine)
    assert np.nanmax(model.history_["val_score"]) > 0.9


def test_a_function_is_a_schedule(wine):
    model = bare(learning_rate=lambda clock: 0.5**clock.step, batch_size=200, max_iter=3)
    assert_allclose(model.fit(*wine).history_["learning_rate"], [0.01, 0.005, 0.0025])


def test_the_nets_of_an_ensemble_share_a_time_limit(wine, monkeypatch):
    now = [0.0]
    monkeypatch.setattr(run.time, "time", lambda: now[0])
    a_second_an_epoch = [lambda run: now.__setitem__(0, now[0] + 1), TimeLimit(10)]
    model = net(n_estimators=5, callbacks=a_second_an_epoch).fit(*wine)
    assert [member.n_iter_ for member in model.estimators_] == [2] * 5


def test_what_auto_chose_gives_the_same_model(digits, capsys):
    model = net().fit(*digits)
    chosen = model.auto_params_
    assert chosen["hidden_layer_sizes"] == model.coefs_[0].shape[1:]
    # A batch size that is given is kept to the letter, so that the last rows are not merged.
    assert_same_weights(net().set_params(**chosen | {"batch_size": "auto"}).fit(*digits), model)
    assert "batch_size" not in net(batch_size=64).fit(*digits).auto_params_
    model.summary()
    assert f"batch_size={chosen['batch_size']}," in capsys.readouterr().out


def test_the_nets_of_an_ensemble_differ_only_in_what_was_left_open(wine):
    def kinds(**params):
        nets = net(n_estimators=5, max_iter=4, **params).fit(*wine).estimators_
        shapes = {tuple(W.shape for W in one.coefs_) for one in nets}
        return len(shapes), len({one.auto_params_.get("column_shrinkage") for one in nets})

    assert kinds() == (3, 5)
    assert kinds(hidden_layer_sizes=8, column_shrinkage=0.1) == (1, 1)


def test_a_poor_net_gets_few_votes(digits, monkeypatch):
    monkeypatch.setattr(sizing, "VARIANTS", (sizing.Variant(), sizing.Variant(shrinkage=50)))
    assert net(n_estimators=2).fit(*digits).estimator_weights_[0] > 0.95


def test_a_large_table_costs_what_it_has_to_teach():
    X, y = noisy_rows(60_000)
    waves = np.sin(2 * X[:, 0] + X[:, 1]) + np.sin(2 * X[:, 2] - X[:, 3]) > 0
    noisy, rich = (net(max_iter=2).fit(X, labels).auto_params_ for labels in (y, waves))
    assert (noisy["hidden_layer_sizes"], rich["hidden_layer_sizes"]) == ((48,), (128, 64))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("activation", ["relu", "logistic"])
def test_from_mlp_starts_like_mlpclassifier(digits, activation):
    mlp = MLPClassifier(
        500, activation, max_iter=1, learning_rate_init=1e-12, validation_fraction=0
    )
    ours = ShallowNetClassifier.from_mlp(mlp.set_params(random_state=0)).fit(*digits)
    mlp.fit(*digits)
    assert ours.intercepts_[0].std() == pytest.approx(mlp.intercepts_[0].std(), rel=0.1)
    assert np.abs(ours.intercepts_[1]).max() < 2 * np.abs(mlp.intercepts_[1]).max()
    for name in "t_", "n_layers_", "n_outputs_", "out_activation_", "best_validation_score_":
        assert getattr(ours, name) == getattr(mlp, name)
    assert ours.best_loss_ == min(ours.loss_curve_)
