name: CI

on:
  push:
  pull_request:
  schedule:
    - cron: "17 6 * * 1"
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash # named, so that a failure inside a pipe fails the step

jobs:
  run:
    name: ${{ contains('push pull_request', github.event_name) && 'tests' || 'new releases' }}
    runs-on: ubuntu-latest
    timeout-minutes: 45
    env:
      WEEKLY: ${{ !contains('push pull_request', github.event_name) }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"

      - name: Lint, test and check the matrix
        if: env.WEEKLY == 'false'
        run: .ci/run

      - name: Lock new releases
        if: env.WEEKLY == 'true'
        run: pip install -q -r requirements.txt && nox -s refresh
      - name: Fail on a new release or a changed verdict
        if: env.WEEKLY == 'true' && !cancelled()
        run: nox -s matrix -- --check | tee -a "$GITHUB_STEP_SUMMARY"
