"""Built-in and user-written plugins, their registries and their nested parameters."""

import copy
import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pytest
from helpers import assert_same_weights, bare, net, reloaded
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import erf, expit
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

from skshallow import activations, initializers, list_activations, optimizers, register_activation
from skshallow._base.registry import REGISTRIES
from skshallow.activations import ELU, LeakyReLU, ReLU, Tanh
from skshallow.callbacks import EarlyStopping
from skshallow.layers import (
    Activation,
    BatchNormalization,
    Dense,
    Dropout,
    GaussianNoise,
    Layer,
    LayerNormalization,
    PReLU,
)
from skshallow.losses import CrossEntropy, Focal, Loss
from skshallow.optimizers import SGD, Adam
from skshallow.schedules import Constant, Cosine, Linear
from skshallow.testing import check_gradients

LAYERS = [
    Dense(3),
    Dense(3, "tanh", l1=0.1, l2=0.2),
    Dense(3, "relu", use_bias=False),
    Activation("silu"),
    Dropout(0.3),
    GaussianNoise(0.2),
    LayerNormalization(),
    BatchNormalization(),
    PReLU(),
]
BUILT_INS = [
    *({"activation": a} for a in [*list_activations(), ELU(0.5), LeakyReLU(0.3)]),
    *({"layers": [Dense(6, "tanh"), layer]} for layer in LAYERS),
    *({"layers": [layer, Dense(6, "tanh")]} for layer in LAYERS),
    *({"loss": x} for x in ["focal", Focal(0.5), CrossEntropy(0.1), CrossEntropy(0.1, "prior")]),
    *({"solver": name} for name in REGISTRIES["optimizer"].names()),
    *({"learning_rate": name} for name in REGISTRIES["schedule"].names()),
    *({"initializer": name} for name in REGISTRIES["initializer"].names()),
]


@pytest.mark.parametrize("params", BUILT_INS, ids=str)
def test_gradients_dtypes_and_pickling_of_every_built_in(wine, params):
    check_gradients(bare(alpha=0.3, **params))
    single, double = (
        bare(dtype=t, max_iter=5, **params).fit(*wine) for t in ("float32", "float64")
    )
    assert (single.coefs_[0].dtype, double.coefs_[0].dtype) == (np.float32, np.float64)
    assert_allclose(single.predict_proba(wine[0]), double.predict_proba(wine[0]), atol=2e-3)
    assert_array_equal(reloaded(single).predict_proba(wine[0]), single.predict_proba(wine[0]))
    assert_same_weights(clone(reloaded(single)).fit(*wine), single)


Z = np.linspace(-8, 8, 161)
FORMULAS = {
    "identity": Z,
    "logistic": expit(Z),
    "tanh": np.tanh(Z),
    "relu": np.maximum(Z, 0),
    "leaky_relu": np.where(Z > 0, Z, 0.01 * Z),
    "elu": np.where(Z > 0, Z, np.expm1(Z)),
    "selu": 1.0507009873554805 * np.where(Z > 0, Z, 1.6732632423543772 * np.expm1(Z)),
    "gelu": Z / 2 * (1 + erf(Z / 2**0.5)),
    "silu": Z * expit(Z),
    "mish": Z * np.tanh(np.logaddexp(0, Z)),
    "softplus": np.logaddexp(0, Z),
    "softsign": Z / (1 + abs(Z)),
    "relu6": Z.clip(0, 6),
    "hard_sigmoid": (Z / 6 + 0.5).clip(0, 1),
    "hard_tanh": Z.clip(-1, 1),
}


@pytest.mark.parametrize("name", FORMULAS)
def test_activations_follow_their_formulas(name):
    values = activations.registry.get(name).function(Z)
    assert_allclose(values, FORMULAS[name], atol=5e-4 if name == "gelu" else 1e-12)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", list_activations())
def test_activations_are_finite_at_huge_inputs(name, dtype):
    largest = np.finfo(dtype).max
    z = np.array([-largest, -1e30, -1e4, 0, 1e4, 1e30, largest], dtype)
    activation = activations.registry.get(name)
    assert np.isfinite([activation.function(z), activation.derivative(z)]).all()


@pytest.mark.parametrize(
    ("activation", "variance"), [("relu", 2 / 200), ("selu", 1 / 200), ("tanh", 2 / 300)]
)
def test_each_activation_has_its_initializer(activation, variance):
    model = bare(hidden_layer_sizes=100, activation=activation, learning_rate_init=1e-9)
    weights = model.partial_fit(np.eye(200), np.arange(200) % 2, [0, 1]).coefs_[0]
    assert weights.var() == pytest.approx(variance, rel=0.05)


@pytest.mark.parametrize(
    ("schedule", "factors"),
    [
        (Constant(warmup=2), [0.5, 1, 1, 1]),
        (Constant(warmup=0.5), [0.5, 1, 1, 1]),
        (Linear(), [1, 0.75, 0.5, 0.25]),
        (Cosine(), (1 + np.cos(np.pi * np.arange(4) / 4)) / 2),
    ],
)
def test_schedules(wine, schedule, factors):
    model = bare(learning_rate=schedule, max_iter=4, batch_size=200, learning_rate_init=0.1)
    assert_allclose(model.fit(*wine).history_["learning_rate"], 0.1 * np.array(factors))


def test_losses_follow_their_formulas():
    logits, targets = np.log([[0.2, 0.5, 0.3]]), np.array([[0.0, 1, 0]])
    assert Focal(2).value(logits, targets, True) == pytest.approx(0.25 * np.log(2))
    CrossEntropy(0.3).soften(targets, True, np.ones(3) / 3)
    assert_allclose(targets, [[0.1, 0.8, 0.1]])


def test_noise_is_left_out_of_prediction(wine):
    X, y = wine
    model = bare(layers=[GaussianNoise(1), Dense(5, "relu"), Dropout(0.5)]).fit(X, y)
    W1, b1, W2, b2 = model.get_weights()
    hidden = np.maximum(X @ W1 + b1, 0)
    assert_allclose(model.hidden_activations(X), hidden, atol=1e-12)
    assert_array_equal(model.hidden_activations(X, 0), X)
    assert_allclose(model.decision_function(X), hidden @ W2 + b2, atol=1e-12)


def test_batch_normalization_tracks_its_input(wine):
    X = wine[0] * 3 + 5
    model = bare(layers=[BatchNormalization()], max_iter=40).fit(X, wine[1])
    mean, variance = model.get_weights()[2:4]
    assert_allclose(mean, 5, atol=0.2)
    assert_allclose(variance, 9, rtol=0.12)


def test_summary(wine, capsys):
    bare(layers=[Dense(10, "gelu"), Dropout(0.1), LayerNormalization()]).fit(*wine).summary()
    assert [line.split() for line in capsys.readouterr().out.splitlines()[2:7]] == [
        ["0", "Dense", "(GELU)", "(None,", "10)", "140"],
        ["1", "Dropout", "(None,", "10)", "0"],
        ["2", "LayerNormalization", "(None,", "10)", "20"],
        ["3", "Dense", "(softmax)", "(None,", "3)", "33"],
        ["Total", "193"],
    ]


def test_set_weights_refuses_other_shapes_and_keeps_the_model(wine):
    model = bare().fit(*wine)
    twin = copy.deepcopy(model)
    with pytest.raises(ValueError, match="must be shaped"):
        model.set_weights([w.T for w in model.get_weights()])
    assert_same_weights(model, twin)


def test_nested_parameters_are_set_shown_and_cloned():
    layer, stopper = Dense(4, "leaky_relu"), EarlyStopping()
    nested = {
        "layers__0__units": 77,
        "layers__0__activation__negative_slope": 0.25,
        "solver__beta_1": 0.625,
        "loss__gamma": 1.5,
        "learning_rate__warmup": 33,
        "callbacks__0__patience": 99,
        "preprocessing__max_bins": 3,
    }
    model = net(layers=[layer], solver="adam", loss="focal", callbacks=[stopper])
    twin = clone(model.set_params(**nested))
    assert {name: twin.get_params()[name] for name in nested} == nested
    assert all(str(value) in repr(twin) for value in nested.values())
    assert (layer.units, layer.activation, stopper.patience) == (4, "leaky_relu", 10)


@pytest.mark.parametrize("name", ["layers__3__units", "layers__0__unit", "initializer__scale"])
def test_a_wrong_nested_parameter_is_refused(name):
    with pytest.raises(ValueError, match=r"Invalid parameter|Cannot set"):
        net(layers=[Dense(4)]).set_params(**{name: 1})


def test_a_fit_changes_none_of_the_objects_it_was_given(wine):
    given = [Dense(6, "relu"), BatchNormalization(), Adam(), Focal(), Cosine(), EarlyStopping()]
    before = [dict(vars(plugin)) for plugin in given]
    dense, norm, solver, loss, schedule, stopper = given
    model = net(
        layers=[dense, norm, dense],
        solver=solver,
        loss=loss,
        learning_rate=schedule,
        callbacks=[stopper],
    )
    first = copy.deepcopy(model.fit(*wine))
    assert_same_weights(model.fit(*wine), first)
    GridSearchCV(model, {"layers__0__units": [3, 4]}, cv=2, error_score="raise").fit(*wine)
    assert [vars(plugin) for plugin in given] == before


def test_a_wrong_derivative_is_refused_with_the_point():
    with pytest.raises(ValueError, match=r"at z = -?\d.* it gives"):
        register_activation("wrong", np.tanh, lambda a: 1 - a**2)
    assert "wrong" not in list_activations()


def test_kinks_and_constant_slopes_are_fine():
    register_activation("absolute", np.abs, np.sign)
    register_activation("double", lambda z: 2 * z, lambda z: 2)
    assert {"absolute", "double"} <= set(list_activations())
    check_gradients(activations.registry.get("absolute"))


def test_registering_again_replaces_but_fitted_models_keep_theirs(wine):
    register_activation("mine", np.sin, np.cos)
    model = bare(activation="mine").fit(*wine)
    before = model.predict_proba(wine[0])
    register_activation("mine", np.tanh, lambda z: 1 - np.tanh(z) ** 2)
    assert_array_equal(reloaded(model).predict_proba(wine[0]), before)
    assert_allclose(model.fit(*wine).coefs_[0], bare(activation="tanh").fit(*wine).coefs_[0], 1e-3)
    with pytest.raises(ValueError, match="built-in"):
        register_activation("relu", np.sin, np.cos)


class ShiftedReLU(ReLU):
    def function(self, z):
        return super().function(z) - 1


class Doubled(Tanh):
    def bind(self, z, out, gradient):
        return lambda: np.square(z, out), lambda: np.multiply(gradient, 2 * z, gradient)


def test_a_subclass_does_not_inherit_a_fast_path_that_no_longer_fits(wine):
    assert bare(activation=ShiftedReLU()).fit(*wine).hidden_activations(wine[0]).min() == -1
    check_gradients(ShiftedReLU())
    check_gradients(Doubled())


@dataclass
class Scale(Layer):
    mistake: float = 1.0

    def initial_weights(self, n_inputs, rng):
        return [np.ones(n_inputs)]

    def bind(self, io):
        def backward():
            io.d_weights[0][...] = (io.d_out * io.x).sum(0) * self.mistake
            io.d_x[...] = io.d_out * io.weights[0]

        return lambda: np.multiply(io.x, io.weights[0], io.out), backward


class WrongLoss(Loss):
    def value(self, logits, targets, softmax):
        return ((logits - targets) ** 2).sum(1)

    def gradient(self, logits, targets, softmax, out):
        out[...] = logits - targets


def test_the_gradient_checker_finds_mistakes():
    check_gradients(Scale())
    with pytest.raises(AssertionError, match=r"layer 1 \(Scale\)"):
        check_gradients(Scale(1.01))
    with pytest.raises(AssertionError, match="or in the loss"):
        check_gradients(WrongLoss())


class Descent(optimizers.Optimizer):
    def bind(self, weights, gradient, moments):
        return lambda rate, step: np.subtract(weights, rate * gradient, weights)


class Ones(initializers.Initializer):
    def draw(self, n_inputs, units, rng):
        return np.ones((n_inputs, units))


def test_custom_optimizers_and_initializers_by_name(wine):
    optimizers.registry.register("descent", Descent)
    initializers.registry.register("ones", Ones)
    assert_same_weights(bare(solver="descent").fit(*wine), bare(solver=SGD(0)).fit(*wine))
    model = bare(initializer="ones", learning_rate_init=1e-12).partial_fit(*wine, [0, 1, 2])
    assert_allclose(model.coefs_[0], 1)


def test_an_installed_package_adds_names(tmp_path, python):
    source = tmp_path / "source"
    source.mkdir()
    (source / "pyproject.toml").write_text("""
        [build-system]
        requires = ["hatchling"]
        build-backend = "hatchling.build"
        [project]
        name = "wavy"
        version = "1"
        entry-points."skshallow.activations".sine = "wavy:sine"
        entry-points."skshallow.losses".mild = "wavy:mild"
    """)
    (source / "wavy.py").write_text(
        "import numpy as np\n"
        "from skshallow import activations, losses\n"
        "sine, mild = activations.FunctionPair(np.sin, np.cos), losses.Focal(0.5)\n"
    )
    offline = ["--no-index", "--no-build-isolation", "--target", tmp_path / "site"]
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", *offline, source], check=True)
    script = """
        from sklearn.datasets import load_wine
        from skshallow import ShallowNetClassifier, list_activations
        X, y = load_wine(return_X_y=True)
        net = ShallowNetClassifier(activation="sine", loss="mild", random_state=0).fit(X, y)
        print("sine" in list_activations(), net.score(X, y) > 0.95)
    """
    assert python(script, PYTHONPATH=str(tmp_path / "site")) == "True True\n"
