#!/bin/sh
# Make a repository whose second commit has its engine grow 18% more trees than it keeps, and
# compare the two. The model stays the same, so only the time of that engine should be worse.
#
#     uv run benchmarks/slowdown.sh DIR
set -eu
mkdir "$1"
cd "$1"
cat > suite.toml <<'TOML'
engines = ["local", "mine"]
libraries = ["xgboost"]

[engine.mine]
class = "mine:Engine"

[workloads.small]
data = "synthetic"
target = "label"
synthetic = { rows = 20_000, features = 10 }
params = { rounds = 100 }
TOML

commit() {
    cat > mine.py <<PYTHON
import xgboost


class Engine:
    def fit(self, job):
        rows = job.read("train")
        params = job.params | {"nthread": job.cores}
        matrix = xgboost.QuantileDMatrix(rows.features, rows.label)
        return xgboost.train(params, matrix, job.rounds + $1)[: job.rounds]

    def predict(self, job, model):
        return model.inplace_predict(job.read("test").features)
PYTHON
    git add .
    git -c user.name=test -c user.email=test@example.invalid commit --quiet --message "Waste $1"
}

git init --quiet
commit 0
commit 18
boostbench compare --run suite.toml HEAD~1 HEAD --budget 150 --out comparison
