"""The pytest plugin's options. Every pytest run imports this module, so it imports only pytest."""

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("boostbench")
    group.addoption(
        "--benchmark",
        action="store_true",
        help="Run only benchmarks, with one for each cell of the bench_*.toml suites.",
    )
    group.addoption(
        "--benchmark-suite",
        action="append",
        default=[],
        metavar="SUITE",
        help="Run this built-in suite or TOML file instead. May be repeated.",
    )
    group.addoption(
        "--benchmark-baseline",
        action="append",
        default=[],
        metavar="RESULTS",
        help="Fail the cells that are worse than in this run: an output folder, its results.json, "
        "an MLflow run id or branch:NAME. May be repeated, for several suites.",
    )
    parser.addini(
        "benchmark_suites", "What --benchmark runs where it finds no bench_*.toml.", type="linelist"
    )


def pytest_configure(config: pytest.Config) -> None:
    if not config.option.benchmark:
        if config.option.benchmark_suite or config.option.benchmark_baseline:
            raise pytest.UsageError("--benchmark-suite and --benchmark-baseline need --benchmark.")
        return
    if config.getoption("numprocesses", None) or config.getoption("dist", "no") != "no":
        raise pytest.UsageError(
            "--benchmark cannot run under pytest-xdist: cells that share the cores slow each "
            "other, so their times would mean nothing. Add -n 0."
        )
    if config.getoption("benchmark_json", "absent") == "absent":
        raise pytest.UsageError("--benchmark needs the pytest-benchmark plugin, which is off.")
    config.pluginmanager.import_plugin("boostbench.pytest_plugin.collect")
