# To use this in another repository, depend on boostbench there and set SUITE. See docs/ci.md.
name: benchmark

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

env:
  SUITE: .ci/suite.toml

concurrency:
  group: benchmark-${{ github.ref }}
  # Runs on main wait for each other, since each adds to the same history.
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  compare:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          # HEAD is the pull request merged into its base, which is the first parent.
          fetch-depth: 2
          persist-credentials: false
      - uses: astral-sh/setup-uv@v7
      - name: Measure the base and the pull request in turns
        run: |
          uv run boostbench compare --run "$SUITE" HEAD^1 current --budget 900 \
            --out boostbench-results/comparison --format markdown >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: comparison
          path: boostbench-results/comparison

  record:
    if: github.event_name == 'push'
    runs-on: ubuntu-latest
    timeout-minutes: 30
    env:
      MLFLOW_TRACKING_URI: ${{ secrets.MLFLOW_TRACKING_URI || 'sqlite:///mlflow.db' }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: astral-sh/setup-uv@v7
      # With no tracking server, the store passes from one run to the next in the cache.
      - uses: actions/cache@v4
        with:
          path: |
            mlflow.db
            mlruns
          key: boostbench-history-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: boostbench-history-
      - name: Record this commit
        run: uv run boostbench run "$SUITE" --repeats 5 --out boostbench-results/run
      - name: Show the history
        run: |
          uv run boostbench history "$SUITE" --branch "$GITHUB_REF_NAME"
          # The summary cannot show the plots, which are in the artifact.
          grep -v '^!\[' boostbench-results/history/history.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: history
          path: boostbench-results
