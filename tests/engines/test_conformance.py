import psutil
import pytest

from boostbench.conformance import Conformance, tables


class BuiltIn(Conformance):
    many_models = True
    early_stopping = True
    ranking = True
    offsets = True


class FastPath(BuiltIn):
    def agrees(self, checked):
        super().agrees(checked)
        # The docs give the cause of LightGBM's gap on categories, and on tiny tables.
        exact = checked.cell.library == "xgboost" or checked.work.name in ("amounts", "shops")
        assert not exact or checked.cell.parity.verdict == "identical"

    def test_each_worker_is_a_process_with_its_share_of_the_rows(self, awkward):
        ranks, rows = awkward.cell.ranks, awkward.cell.rows.train
        assert len({rank.pid for rank in ranks}) == self.workers
        assert all(abs(rank.rows - rows / self.workers) < 1 for rank in ranks)


class TestLocal(BuiltIn):
    engine = {"type": "local"}


class TestBeam(FastPath):
    engine = {"type": "beam"}

    def test_the_runner_is_recorded(self, awkward):
        assert awkward.cell.setup["runner"] == "FnApiRunner"


class TestSpark(FastPath):
    engine = {"type": "spark"}

    def test_the_master_is_recorded(self, awkward):
        assert awkward.cell.setup["master"] == "local[2]"


class TestBeamRows(BuiltIn):
    engine = {"type": "beam-rows"}

    def test_the_one_training_worker_may_use_all_the_cores(self, bench, awkward):
        process = bench._timers["tested"]._process._process
        assert psutil.Process(process.pid).environ()["OMP_NUM_THREADS"] == str(self.workers)


@pytest.mark.slow
class TestSparkML(BuiltIn):
    engine = {"type": "spark-ml"}

    def test_two_workers_grow_every_tree(self, awkward):
        cell = awkward.cell
        assert cell.trees == 10
        if cell.library == "xgboost":
            assert (cell.setup["master"], cell.params["num_workers"]) == ("local[2]", 2)
        else:
            assert cell.setup["master"].startswith("local-cluster[2,1,")
            assert cell.setup["lightgbm workers"] == "2"
            assert cell.params["minDataInLeaf"] == awkward.reference.params["min_data_in_leaf"]

    def test_many_models_say_that_no_wrapper_took_part(self, bench):
        checked = bench.run("grid", tables.tiny(), target="y", grid={"rounds": [1, 2]})
        assert "No wrapper took part" in checked.cell.caveats[0]

    def test_a_ranker_stops_early_and_an_offset_reaches_it(self, bench):
        checked = bench.run(
            "stopped-ranker",
            tables.searches(),
            target="grade",
            query="search",
            offset="b",
            split={"valid": 0.2},
            params={"max_depth": 3, "learning_rate": 0.5, "early_stopping": 5},
        )
        self.agrees(checked)
        assert checked.cell.verdict != "unverified", checked.cell.parity.reason
        assert 3 < checked.cell.trees < 80

    def test_a_classifiers_offset_is_added_to_the_log_odds(self, bench):
        table = tables.policies()
        table["claims"] = table["claims"] > 0
        workload = {"target": "claims", "offset": "log_exposure", "params": {"rounds": 10}}
        checked = bench.run("claimed", table, **workload)
        assert checked.cell.verdict in ("identical", "equivalent"), checked.cell.parity.reason

    def test_queries_have_weights_or_the_cell_says_why_not(self, bench):
        table = tables.searches()
        table["w"] = 1 + table["search"] % 7
        workload = {"target": "grade", "query": "search", "weight": "w", "params": {"rounds": 10}}
        self.agrees(bench.run("weighted-searches", table, **workload))
