name: shepdog-sidecar
description: Run an AI agent behind a recording proxy, and fail the job if what it says is not what it did.

inputs:
  command:
    description: run, suite or explore; or report, to join a suite's shards.
    default: run
  args:
    description: The command's arguments, quoted as in a shell. Nothing in them is expanded.
    default: ""
  working-directory:
    description: Where to run it.
    default: .
  records:
    description: The folder for the records, report.html and junit.xml.
    default: shepdog-records
  artifact:
    description: The name under which that folder is uploaded. Leave it empty to upload nothing.
    default: shepdog-${{ github.job }}-${{ strategy.job-index }}-${{ github.run_attempt }}

outputs:
  exit-code:
    description: 0 PASS, 1 FAIL, 2 bad usage, 3 undecided, 4 the harness failed.
    value: ${{ steps.command.outputs.exit-code }}
  records:
    description: The full path of the records folder.
    value: ${{ steps.command.outputs.records }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.13"
        # The job keeps the Python that it had.
        update-environment: false

    - name: Install shepdog-sidecar
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -m venv "$RUNNER_TEMP/shepdog-sidecar"
        "$RUNNER_TEMP/shepdog-sidecar/bin/pip" install --quiet --disable-pip-version-check \
          --constraint "$GITHUB_ACTION_PATH/requirements-dev.txt" "${GITHUB_ACTION_PATH}[proxy]"

    - id: command
      name: Run shepdog-sidecar
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      # Inputs travel as variables. Put into the script's text, they would be run as code.
      env:
        SHEPDOG_ACTION_COMMAND: ${{ inputs.command }}
        SHEPDOG_ACTION_ARGS: ${{ inputs.args }}
        SHEPDOG_ACTION_RECORDS: ${{ inputs.records }}
      run: exec "$RUNNER_TEMP/shepdog-sidecar/bin/python" "$GITHUB_ACTION_PATH/scripts/github_action.py"

    - if: ${{ always() && inputs.artifact != '' && steps.command.outputs.records != '' }}
      uses: actions/upload-artifact@v5
      with:
        name: ${{ inputs.artifact }}
        # An exploration's recording holds prompts and real data.
        path: |
          ${{ steps.command.outputs.records }}
          !${{ steps.command.outputs.records }}/recordings
        if-no-files-found: ignore
