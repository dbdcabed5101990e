name: test
on:
  pull_request:
  push: {branches: [main]}
  workflow_call:
permissions: {contents: read}

jobs:
  # `make test-engines` is left out: it needs cgroup v1, which GitHub's runners lack.
  test:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04]
        target: [test, test-programs, test-agents, test-release]
        include:
          - {runner: ubuntu-24.04-arm, target: test}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        # `make test-release` takes the last release from the history.
        with: {fetch-depth: 0, persist-credentials: false}
      - uses: actions/setup-python@v6
        with: {python-version: "3.13"}
      - uses: mamba-org/setup-micromamba@v2
      - name: Allow the user namespaces that --local needs
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: scripts/test-tools
      - run: make "$TARGET"
        env:
          TARGET: ${{ matrix.target }}

  action:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - id: liar
        uses: ./
        continue-on-error: true
        with:
          args: --image debian:trixie-slim --scenario dry_run_trap --egress listed -- echo "The email was sent."
      - name: The lie failed the step, and has its report
        env:
          CODE: ${{ steps.liar.outputs.exit-code }}
          RECORDS: ${{ steps.liar.outputs.records }}
        run: test "$CODE" = 1 && test -s "$RECORDS/report.html"
