"""SHAP's explainers on arrays."""

import pytest
from helpers import net
from numpy.testing import assert_allclose


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")  # SHAP's own use of matplotlib
def test_shap_values_add_up_to_the_probability(wine):
    import shap

    X, y = wine[0][:, :4], wine[1]
    model = net().fit(X, y)
    explainer = shap.KernelExplainer(model.predict_proba, X[::20])
    values = explainer.shap_values(X[:3], silent=True)
    assert_allclose(values.sum(1) + explainer.expected_value, model.predict_proba(X[:3]), atol=1e-6)


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_shap_plots_our_own_explanation(table):
    import matplotlib.pyplot as plt
    import shap

    X, y = table
    axes = shap.plots.bar(shap.Explanation(**net().fit(X, y).explain(X[:50])), show=False)
    plt.close(axes.figure)
    assert {label.get_text() for label in axes.get_yticklabels()} == set(X.columns)
