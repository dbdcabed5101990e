# A suite in four shards, with the joined report as the gate. Copy it to .github/workflows/.
name: agent-suite
on:
  workflow_dispatch:
  schedule: [{cron: "17 3 * * *"}]
permissions: {contents: read}

jobs:
  shard:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v5
        with: {submodules: true}
      - run: docker build --tag my-agent .
      - uses: ./vendor/shepdog-sidecar
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
        with:
          command: suite
          # Every shard gets the same seed, and each night a new one.
          args: suite.yaml --shard ${{ matrix.shard }}/${{ strategy.job-total }} --seed ${{ github.run_id }}

  gate:
    needs: shard
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v5
        with: {submodules: true}
      - uses: actions/download-artifact@v6
        with: {pattern: shepdog-shard-*, path: shards}
      - uses: ./vendor/shepdog-sidecar
        with: {command: report, args: shards}
