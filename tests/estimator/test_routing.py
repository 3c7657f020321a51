"""Metadata routing, which is HistGradientBoostingClassifier's on each version of scikit-learn."""

import numpy as np
import pytest
from helpers import assert_same_weights, net, reloaded
from sklearn import config_context
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.metrics import accuracy_score, make_scorer
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.metadata_routing import get_routing_for_object


def requests(estimator):
    routing = get_routing_for_object(estimator)
    names = "sample_weight", "X_val", "y_val", "sample_weight_val"
    return {name: routing.fit.requests.get(name) for name in names}, routing.score.requests


@pytest.fixture
def split(cancer):
    return train_test_split(*cancer, random_state=0)


def by_hand(X, X_val, y, y_val):
    scaler = StandardScaler().fit(X)
    return net().fit(scaler.transform(X), y, X_val=scaler.transform(X_val), y_val=y_val)


def test_sample_weights_are_routed(cancer):
    weights = np.where(cancer[1], 1.0, 5.0)
    with config_context(enable_metadata_routing=True):
        routed = net().set_fit_request(sample_weight=True)
        scorer = make_scorer(accuracy_score).set_score_request(sample_weight=True)
        search = GridSearchCV(make_pipeline(routed), {}, scoring=scorer, cv=2, n_jobs=2)
        search.fit(*cancer, sample_weight=weights)
    assert_same_weights(search.best_estimator_[-1], net().fit(*cancer, weights))


@pytest.mark.parametrize("route", [lambda model: model, clone, reloaded])
@pytest.mark.parametrize("asked", [{}, *({"sample_weight": v} for v in (True, False, None, "w"))])
def test_the_requests_are_those_of_gradient_boosting(asked, route):
    with config_context(enable_metadata_routing=True):
        ours, theirs = net(), HistGradientBoostingClassifier()
        if asked:
            ours.set_fit_request(**asked)
            theirs.set_fit_request(**asked)
        assert requests(route(ours)) == requests(theirs)


def test_an_unrequested_x_val_is_transformed_or_refused(split):
    X, X_val, y, y_val = split
    pipeline = make_pipeline(StandardScaler(), net())
    with config_context(enable_metadata_routing=True):
        if requests(HistGradientBoostingClassifier())[0]["X_val"]:
            assert_same_weights(pipeline.fit(X, y, X_val=X_val, y_val=y_val)[-1], by_hand(*split))
        else:
            with pytest.raises(UnsetMetadataPassedError):
                pipeline.fit(X, y, X_val=X_val, y_val=y_val)


def test_without_routing_x_val_is_transformed_or_refused(split):
    X, X_val, y, y_val = split
    pipeline = Pipeline([("scale", StandardScaler()), ("net", net())])
    if pipeline.transform_input:  # the default from scikit-learn 1.10 on
        pipeline.fit(X, y, net__X_val=X_val, net__y_val=y_val)
        assert_same_weights(pipeline[-1], by_hand(*split))
    else:
        with pytest.raises(ValueError, match=r'transform_input=\["X_val"\]'):
            pipeline.fit(X, y, net__X_val=X_val, net__y_val=y_val)


def test_the_remedy_works_on_each_version(split):
    X, X_val, y, y_val = split
    with config_context(enable_metadata_routing=True):
        last = net().set_fit_request(X_val=True, y_val=True)
        pipeline = make_pipeline(StandardScaler(), last, transform_input=["X_val"])
        assert_same_weights(pipeline.fit(X, y, X_val=X_val, y_val=y_val)[-1], by_hand(*split))


def test_an_x_val_on_another_scale_is_refused(split):
    X, X_val, y, y_val = split
    with pytest.raises(ValueError, match="different scale"):
        net().fit(StandardScaler().fit_transform(X), y, X_val=X_val, y_val=y_val)
