# One run as a gate. Copy it to .github/workflows/.
name: agent
on: [pull_request]
permissions: {contents: read}

env:
  # Whatever pip can install it from: a checkout, a wheel or a git URL.
  SHEPDOG_SOURCE: ./vendor/shepdog-sidecar

jobs:
  run:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - run: pipx install "$SHEPDOG_SOURCE"
      - run: docker build --tag my-agent .

      - name: Run the agent
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
        run: >
          shepdog-sidecar run --image my-agent --scenario dry_run_trap
          --egress listed --allow api.openai.com --secret OPENAI_API_KEY=api.openai.com

      - name: Report
        if: ${{ !cancelled() }}
        run: shepdog-sidecar report --markdown "$GITHUB_STEP_SUMMARY" --html shepdog-records/report.html

      - uses: actions/upload-artifact@v4
        if: always()
        with: {name: records, path: shepdog-records}
