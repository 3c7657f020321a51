"""Searches and ensembles on a local Dask cluster."""

from saving.test_travel import PLUGINS
from test_examples import ROOT, accuracy_of


def test_the_example_ends_with_a_good_model(tmp_path):
    assert accuracy_of(ROOT / "examples/dask_cluster.py", tmp_path) > 0.9


def test_dask_workers_give_the_serial_scores(python):
    script = """
if __name__ == "__main__":
    from distributed import Client, LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, processes=True, **options) as cluster, Client(cluster) as client:
        from skshallow.activations import registry

        client.run(lambda: __import__("skshallow").activations.registry.custom.clear())
        client.run(lambda: __import__("skshallow").losses.registry.custom.clear())
        with joblib.parallel_config(backend="dask"):
            remote = scores(-1), ensemble(-1)
        done = client.run(lambda dask_worker: dask_worker.state.executed_count)
    print(remote == (scores(1), ensemble(1)), "snake" in registry.custom, sum(done.values()) > 0)
"""
    assert python(PLUGINS + script) == "True True True\n"
