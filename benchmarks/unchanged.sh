#!/bin/sh
# Compare unchanged code 20 times, and print each exit code. All should be 0.
#
#     uv run benchmarks/unchanged.sh DIR
#     uv run python benchmarks/record_trace.py DIR/* > trace.csv
set -u
for n in $(seq 20); do
    case $((n % 5)) in
    0) cells="--engines local,spark --libraries xgboost" ;;
    3) cells="--engines local,beam --libraries xgboost" ;;
    *) cells="--engines local" ;;
    esac
    # shellcheck disable=SC2086
    boostbench compare --run quick current current $cells --budget 40 --out "$1/$n" >/dev/null
    echo "$n: exit $?;$(uptime | sed 's/.*load/ load/')"
done
