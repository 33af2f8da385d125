# Copy to .github/workflows/. The store is in the home folder of a self-hosted GPU runner, so it
# outlives each checkout. With several runners, put it on a shared file system.
name: GPU regressions

on:
  schedule:
    - cron: "30 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency: gpu-regressions

jobs:
  nightly:
    runs-on: [self-hosted, gpu]
    timeout-minutes: 240
    steps:
      - uses: actions/checkout@v4
      - name: Install
        run: |
          python3 -m venv .venv
          .venv/bin/pip install . torch  # gputrace, and what your workloads need
          echo "$PWD/.venv/bin" >> "$GITHUB_PATH"
      - name: Record and check
        run: gputrace nightly examples/nightly/gpu.toml --format markdown >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: gputrace-reports
          path: ~/gputrace/reports
