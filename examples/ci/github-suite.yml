# A suite in four shards, with the joined report as the gate. Copy it to .github/workflows/.
name: agent-suite
on:
  workflow_dispatch:
  schedule: [{cron: "17 3 * * *"}]
permissions: {contents: read}

env:
  # Whatever pip can install it from: a checkout, a wheel or a git URL.
  SHEPDOG_SOURCE: ./vendor/shepdog-sidecar

jobs:
  shard:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v4
      - run: pipx install "$SHEPDOG_SOURCE"
      - run: docker build --tag my-agent .

      - name: Run the shard
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
          SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
        # Every shard gets the same seed, and each night a new one.
        run: shepdog-sidecar suite suite.yaml --shard "$SHARD" --seed "$GITHUB_RUN_ID"

      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: records-${{ matrix.shard }}-${{ github.run_attempt }}
          path: shepdog-records

  gate:
    needs: shard
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v4
      - run: pipx install "$SHEPDOG_SOURCE"
      - uses: actions/download-artifact@v4
        with: {pattern: records-*, path: shards}

      - name: Join the shards
        run: >
          shepdog-sidecar report shards --markdown "$GITHUB_STEP_SUMMARY"
          --html report/index.html --junit report/junit.xml

      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: report-${{ github.run_attempt }}
          path: report
