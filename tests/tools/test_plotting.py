import matplotlib.pyplot as plt
import numpy as np
import pytest
from helpers import bare, net
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.calibration import CalibrationDisplay
from sklearn.inspection import DecisionBoundaryDisplay, PartialDependenceDisplay

from skshallow import list_activations, register_activation
from skshallow.layers import Dense, PReLU, Residual
from skshallow.plotting import (
    ActivationDisplay,
    ExplanationDisplay,
    FeatureImportanceDisplay,
    NetworkDisplay,
    TrainingCurveDisplay,
)


@pytest.fixture(autouse=True)
def _render_and_close():
    yield
    for number in plt.get_fignums():
        plt.figure(number).canvas.draw()
    plt.close("all")


def test_training_curves(table):
    model, ax = net().fit(*table), plt.subplots()[1]
    assert TrainingCurveDisplay.from_estimator(model, ax=ax).ax_ is ax
    training, validation, chosen = ax.lines
    assert_array_equal(training.get_ydata(), model.loss_curve_)
    assert_array_equal(validation.get_ydata(), model.history_["val_loss"])
    assert chosen.get_xdata()[0] == model.best_epoch_


def test_training_curves_without_validation(wine):
    assert len(TrainingCurveDisplay.from_estimator(bare().fit(*wine)).ax_.lines) == 1


def test_activations(wine):
    register_activation("sine", np.sin, np.cos)
    panels = ActivationDisplay.from_names().axes_
    assert [panel.get_title() for panel in panels] == list_activations()
    display = ActivationDisplay.from_estimator(bare(activation="sine").fit(*wine))
    z, slope = display.ax_.lines[1].get_data()
    assert_allclose(slope, np.cos(z))


def test_the_network_shows_its_weights_and_users_text(table):
    X = table[0][["age", "member"]].rename(columns={"age": r"$\age$"})
    model = net(hidden_layer_sizes=3).fit(X, table[1])
    drawn = NetworkDisplay.from_estimator(model, max_units=50).ax_.collections[0].get_array()
    assert sorted(drawn) == sorted(np.concatenate([matrix.ravel() for matrix in model.coefs_]))
    few = NetworkDisplay.from_estimator(model, max_units=2).ax_
    assert few.get_xticklabels()[1].get_text() == "Hidden\n2 of 3"


def test_scikit_learns_displays(table, wine):
    X, y = table
    model = net().fit(X, y)
    calibration = CalibrationDisplay.from_estimator(model, X, y, n_bins=3, strategy="uniform")
    assert np.abs(calibration.prob_true - calibration.prob_pred).max() < 0.2
    dependence = PartialDependenceDisplay.from_estimator(model, X.astype({"age": float}), ["age"])
    assert np.diff(dependence.pd_results[0].average[0, [0, -1]]) > 0.5
    plane = wine[0][:, :2]
    boundary = DecisionBoundaryDisplay.from_estimator(
        net().fit(plane, wine[1]), plane, response_method="predict"
    )
    assert set(boundary.response.ravel()) == {0, 1, 2}


def test_the_curve_shows_the_score_that_was_watched(table):
    model = net(scoring="roc_auc").fit(*table)
    ax = TrainingCurveDisplay.from_estimator(model).score_ax_
    assert ax.get_ylabel() == "Validation roc_auc"
    assert_array_equal(ax.lines[0].get_ydata(), model.history_["val_score"])
    assert TrainingCurveDisplay.from_estimator(net().fit(*table)).score_ax_ is None


def test_prelu_is_drawn_with_its_learned_slope(wine):
    model = bare(layers=[Dense(4), Residual([PReLU()])]).fit(*wine)
    z, values = ActivationDisplay.from_estimator(model).ax_.lines[0].get_data()
    assert values[0] / z[0] == pytest.approx(model.get_weights()[2].mean())


def test_importances(table):
    model = net().fit(*table)
    display = FeatureImportanceDisplay.from_estimator(model, max_features=3)
    largest = np.sort(model.feature_importances_)[::-1]
    assert_allclose(display.bars_.datavalues, [*largest[:2], largest[2:].sum()])
    assert display.ax_.get_yticklabels()[2].get_text() == "3 other columns"


@pytest.mark.parametrize(("label", "sign"), [("stays", 1), ("leaves", -1)])
def test_one_rows_reasons_end_at_its_decision(table, label, sign):
    X = table[0].assign(city=r"$\x$ " + table[0].city)
    model = net().fit(X, table[1])
    display = ExplanationDisplay.from_estimator(model, X, row=3, label=label)
    last = display.bars_[-1]
    assert last.get_x() + last.get_width() == pytest.approx(sign * model.decision_function(X)[3])
    assert f"age = {X.age[3]}" in display.feature_names
