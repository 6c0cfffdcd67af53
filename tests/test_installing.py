"""New environments outside the checkout, made as users make them."""

import json
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

pytestmark = pytest.mark.slow

CHECKOUT = Path(__file__).parents[1]
SUITE = """
engines = {engines}
repeats = 1

[workloads.cancer]
data = "breast-cancer"
target = "malignant"
params = {{ rounds = 5 }}
"""


@pytest.fixture
def environment(tmp_path):
    """With a copy of the project beside it. It takes gigabytes, so pytest must not keep it."""
    listed = ["git", "ls-files", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listed, cwd=CHECKOUT, text=True).splitlines():
        if (CHECKOUT / name).is_file():
            Path("clone", name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, Path("clone", name))
    subprocess.run([sys.executable, "-m", "venv", "env"], check=True)
    yield tmp_path / "env"
    shutil.rmtree(tmp_path / "env")


def assert_both_libraries_run(environment, engines):
    shutil.rmtree("clone")
    Path("suite.toml").write_text(SUITE.format(engines=json.dumps(engines)))
    subprocess.run([environment / "bin/boostbench", "run", "suite.toml", "--out", "out"])
    cells = json.loads(Path("out/results.json").read_text())["cells"]
    assert {(c["engine"], c["library"]): (c["status"], c.get("reason")) for c in cells} == {
        (engine, library): ("ok", None) for engine in engines for library in ("xgboost", "lightgbm")
    }
    assert min(cell["metrics"]["auc"] for cell in cells) > 0.95


def test_the_readmes_pip_command_gives_a_spark_ml_that_runs_both_libraries(environment):
    arguments = re.search(r"`pip (install [^`]+)`", (CHECKOUT / "README.md").read_text())[1]
    subprocess.run([environment / "bin/pip", *shlex.split(arguments)], cwd="clone", check=True)
    assert_both_libraries_run(environment, ["local", "spark-ml"])


def test_every_engine_runs_on_the_oldest_versions_that_we_allow(environment):
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    floors = [
        f"{needed.name}=={bound.version}"
        for needed in map(Requirement, project["dependencies"])
        for bound in needed.specifier
        if needed.name in ("xgboost", "lightgbm", "apache-beam", "pyspark")
        and bound.operator == ">="
    ]
    assert len(floors) == 4
    install = [shutil.which("uv"), "pip", "install", "--python", environment]
    subprocess.run([*install, "./clone[synapseml]", *floors], check=True)
    assert_both_libraries_run(environment, ["local", "beam", "spark", "beam-rows", "spark-ml"])
    staging = (
        "from boostbench.engines.beam.dependencies import prepare_options\n"
        "from boostbench.engines.settings import Settings\n"
        "print(prepare_options(Settings(type='beam'), 'xgboost'))"
    )
    assert b"xgboost_cpu" in subprocess.check_output([environment / "bin/python", "-c", staging])
