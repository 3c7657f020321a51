import os
import subprocess
import sys
import textwrap

import pytest
from helpers import customers
from sklearn import datasets
from sklearn.preprocessing import scale

from skshallow._base.registry import REGISTRIES

os.environ["MPLBACKEND"] = "Agg"


@pytest.fixture(autouse=True)
def _own_registries(monkeypatch):
    for registry in REGISTRIES.values():
        monkeypatch.setattr(registry, "custom", {})


@pytest.fixture
def wine():
    X, y = datasets.load_wine(return_X_y=True)
    return scale(X), y


@pytest.fixture
def cancer():
    return datasets.load_breast_cancer(return_X_y=True)


@pytest.fixture
def digits():
    return datasets.load_digits(return_X_y=True)


@pytest.fixture
def table():
    return customers(400)


@pytest.fixture
def python(tmp_path):
    """Run a script in a new process, in the test's folder, and return what it prints."""

    def run(source, **environment):
        script = tmp_path / "script.py"
        script.write_text(textwrap.dedent(source), encoding="utf-8")
        done = subprocess.run(
            [sys.executable, script],
            cwd=tmp_path,
            env=os.environ | environment,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        assert "Warning" not in done.stderr, done.stderr
        return done.stdout

    return run
