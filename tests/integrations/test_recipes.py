"""Each recipe of docs/recipes.md, run as it is printed there."""

import json
import re
import subprocess
import sys
import textwrap
from http.client import HTTPConnection

import joblib
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from test_examples import BLOCK, ROOT

_INTRO, *_SECTIONS = re.split(r"^## ", (ROOT / "docs/recipes.md").read_text("utf-8"), flags=re.M)
SETUP = "\n".join(BLOCK.findall(_INTRO))
RECIPES = {text.partition("\n")[0]: "\n".join(BLOCK.findall(text)) for text in _SECTIONS}


def followed_by(title, check):
    return "\n".join([SETUP, RECIPES[title], textwrap.dedent(check)])


def test_every_recipe_has_a_test():
    assert len(RECIPES) == 4


def test_mlflow_gives_back_the_same_model(python):
    check = """
        same = loaded.predict_proba(X), served.predict(X)
        print(all(np.array_equal(p, net.predict_proba(X)) for p in same))
    """
    printed = python(followed_by("MLflow", check), MLFLOW_DISABLE_TELEMETRY="true")
    assert printed.endswith("True\n")


def test_optuna_prunes_and_finds_a_good_net(python):
    check = """
        print(sum(trial.state.name == "PRUNED" for trial in study.trials), study.best_value)
    """
    pruned, loss = python(followed_by("Optuna, with pruning", check)).split()[-2:]
    assert 0 < int(pruned) < 20
    assert float(loss) < 0.5  # guessing gives 0.69


def test_shap_values_of_a_raw_table_add_up_and_credit_the_text(python):
    check = """
        import json
        shap.plots.waterfall(explanation[0], show=False)
        total = explanation.values.sum(1) + explanation.base_values
        largest = explanation.feature_names[np.abs(explanation.values).mean(0).argmax()]
        print(json.dumps([total.tolist(), net.decision_function(rows).tolist(), largest]))
    """
    total, logits, largest = json.loads(python(followed_by("SHAP on a raw table", check)))
    assert_allclose(total, logits, atol=1e-6)
    assert largest == "note"


@pytest.fixture
def post(python, tmp_path):
    """Start the service, and return a function that sends it a body."""
    python(SETUP)
    (tmp_path / "serve.py").write_text(RECIPES["An HTTP service"], encoding="utf-8")
    command = [sys.executable, "serve.py", "0"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as server:

        def send(body):
            connection = HTTPConnection("127.0.0.1", port, timeout=60)
            connection.request("POST", "/", body)
            with connection.getresponse() as response:
                return response.status, json.load(response)

        try:
            port = int(server.stdout.readline().split()[-1])
            yield send
        finally:
            server.terminate()


def test_the_service_answers_records_and_explains_refusals(post, tmp_path):
    records = [
        {"shop": "web", "price": 80.5, "note": "wrong size", "request_id": 7},
        {"note": "works well, Köln", "price": 3, "shop": "a new shop"},
        {"price": None, "shop": None, "note": None},
    ]
    model = joblib.load(tmp_path / "model.joblib")
    expected = model.predict_proba(pd.DataFrame(records)[["price", "shop", "note"]])
    for count in (1, 3):
        status, answer = post(json.dumps(records[:count]))
        assert status == 200, answer
        assert_allclose([[row["kept"], row["returned"]] for row in answer], expected[:count])
    assert answer[0]["returned"] > 0.8 > 0.2 > answer[1]["returned"]

    for record in ({"shop": "web", "note": ""}, records[0] | {"price": [1, 2]}):
        status, answer = post(json.dumps([record]))
        assert status == 400
        assert "price" in answer["error"]
    for body in ("", "not JSON", "[]", "null", "3", '"text"', "[1, 2]", "[{}, null]", b"\xff"):
        assert post(body)[0] == 400, body
