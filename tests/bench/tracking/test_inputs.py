import json

import pytest

from boostbench.datasets.encoding import Column, Encoding
from boostbench.tracking import fields
from boostbench.tracking.inputs import dataset_inputs
from boostbench.tracking.log import log
from tests.bench.tracking.stored import record
from tests.reports import made_up


def test_each_run_carries_its_data_set_once(store):
    results = record()
    results.workloads[0].encoding = "encoding.json"
    Encoding([Column("hour", "number")], []).save(results.folder / "encoding.json")
    log(results)
    log(results)

    for run_id in (results.mlflow_run_id, results.cells[0].mlflow_run_id):
        [used] = store.client.get_run(run_id).inputs.dataset_inputs
        workload, rows = results.workloads[0], results.cells[0].rows
        assert (used.dataset.name, used.dataset.digest) == (workload.name, workload.fingerprint)
        columns = json.loads(used.dataset.schema)["mlflow_colspec"]
        assert [(c["name"], c["type"]) for c in columns] == [("hour", "double"), ("late", "string")]
        assert json.loads(used.dataset.profile) == {"num_rows": rows.train + rows.test}


@pytest.mark.parametrize(
    ("data", "kind"),
    [("flights", "code"), ("/a/b.csv", "local"), ("s3://b/t", "s3"), ("https://a.test/b", "http")],
)
def test_mlflow_can_read_the_source(data, kind):
    from mlflow.data import get_source

    results = made_up.results(made_up.cell())
    results.suite["workloads"][results.workloads[0].name]["data"] = data
    [used] = dataset_inputs(results, results.workloads)
    assert used.dataset.source_type == kind
    assert data in get_source(used).to_json()


def test_ranking_metrics_and_the_spread_of_folds_have_plain_keys():
    cell = made_up.cell()
    cell.metrics, cell.spread = {"ndcg@10": 0.8}, {"ndcg@10": 0.01}
    assert {("ndcg_at_10", 0, 0.8), ("std_ndcg_at_10", 0, 0.01)} <= set(fields.cell_metrics(cell))
