# In a file of its own, because GitHub switches off a scheduled workflow after 60 idle days.
name: New releases

on:
  schedule:
    - cron: "17 6 * * 1"
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash # named, so that a failure inside a pipe fails the step

jobs:
  watch:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Lock new releases
        run: pip install -q -r requirements.txt && nox -s refresh
      - name: Fail on a new release or a changed verdict
        if: ${{ !cancelled() }}
        run: nox -s matrix -- --check | tee -a "$GITHUB_STEP_SUMMARY"
      - name: Fail if the audit or the migration breaks on the newest savers
        if: ${{ !cancelled() }}
        run: nox -s newest_savers
