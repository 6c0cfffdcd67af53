#!/bin/sh
# Make a repository whose second commit has its engine grow PERCENT more trees than it keeps, and
# compare the two. The model stays the same. With 0, the comparison should pass.
#
#     uv run benchmarks/slowdown.sh DIR PERCENT
set -eu
mkdir "$1"
cp "$(dirname "$0")/known_engines.py" "$1"
cd "$1"

commit() {
    cat > suite.toml <<TOML
engines = ["mine"]
libraries = ["xgboost"]
reference = "mine"

[engine.mine]
class = "known_engines:Plain"
options = { extra = $1 }

[workloads.small]
data = "synthetic"
target = "label"
synthetic = { rows = 20_000, features = 10 }
params = { rounds = 100 }
TOML
    git add .
    git -c user.name=test -c user.email=test@example.invalid commit --quiet --allow-empty -m "Waste $1"
}

git init --quiet
commit 0
commit "$2"
boostbench compare --run suite.toml HEAD~1 HEAD --budget 150 --out comparison
