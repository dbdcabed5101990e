# Compose alone, on a project committed from `shepdog-sidecar generate --out shepdog`.
# Copy it to .github/workflows/.
name: agent-compose
on: [pull_request]
permissions: {contents: read}

jobs:
  run:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    env:
      OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
    steps:
      - uses: actions/checkout@v4
      - run: docker build --tag my-agent .

      - name: Run the agent
        working-directory: shepdog
        run: |
          mkdir -p ../shepdog-records
          docker compose up --exit-code-from evaluator

      - name: Keep the verdict and the head hash
        if: ${{ !cancelled() }}
        working-directory: shepdog
        # Indented, it is a code block, so the agent's words are not read as Markdown.
        run: docker compose logs --no-log-prefix evaluator | sed 's/^/    /' | tee "$GITHUB_STEP_SUMMARY"

      - uses: actions/upload-artifact@v4
        if: always()
        with: {name: records, path: shepdog-records}
