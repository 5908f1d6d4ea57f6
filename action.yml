name: podchurn
description: Stress- and soak-test pod churn on the Kata nodes of the job's cluster

inputs:
  command:
    description: churn, check or explore
    default: churn
  config:
    description: podchurn's flags, as the YAML of a config file
    default: ""
  name:
    description: The name of the history, and the start of the artifact's. Each job of a matrix needs its own
    default: podchurn
  history:
    description: With true, a churn is judged against earlier runs' trend, and explore goes on from where it was
    default: "false"

outputs:
  results:
    description: The folder of this run's results
    value: ${{ steps.prepare.outputs.results }}

runs:
  using: composite
  steps:
    - id: prepare
      shell: bash
      # The inputs reach the shell only as variables, so nothing in them is run.
      env:
        COMMAND: ${{ inputs.command }}
        CONFIG: ${{ inputs.config }}
        NAME: ${{ inputs.name }}
        HISTORY: ${{ inputs.history }}
      run: exec "$GITHUB_ACTION_PATH/deploy/github/step" prepare

    - uses: actions/setup-go@v6
      with:
        go-version-file: ${{ github.action_path }}/go.mod
        cache: false

    - shell: bash
      env:
        WORK: ${{ steps.prepare.outputs.work }}
      run: exec "$GITHUB_ACTION_PATH/deploy/github/step" build

    - id: restore
      if: inputs.history == 'true'
      uses: actions/cache/restore@v4
      with:
        path: ${{ steps.prepare.outputs.history }}
        key: ${{ inputs.name }}/${{ steps.prepare.outputs.id }}
        restore-keys: ${{ inputs.name }}/

    # With exec, a cancellation reaches podchurn, which then saves its results.
    - id: run
      shell: bash
      env:
        WORK: ${{ steps.prepare.outputs.work }}
        ID: ${{ steps.prepare.outputs.id }}
        COMMAND: ${{ inputs.command }}
        HISTORY: ${{ inputs.history }}
      run: exec "$GITHUB_ACTION_PATH/deploy/github/step" run

    - if: always() && steps.run.outcome != 'skipped'
      shell: bash
      env:
        WORK: ${{ steps.prepare.outputs.work }}
        ID: ${{ steps.prepare.outputs.id }}
      run: exec "$GITHUB_ACTION_PATH/deploy/github/step" cleanup

    - if: always() && steps.run.outcome != 'skipped'
      shell: bash
      env:
        WORK: ${{ steps.prepare.outputs.work }}
        ID: ${{ steps.prepare.outputs.id }}
      run: exec "$GITHUB_ACTION_PATH/deploy/github/step" collect

    - if: always() && steps.run.outcome != 'skipped'
      uses: actions/upload-artifact@v6
      with:
        name: ${{ inputs.name }}-${{ inputs.command }}-${{ steps.prepare.outputs.id }}
        path: ${{ steps.prepare.outputs.results }}

    # A cancelled run has no verdict, and a history that was not restored must not replace the real one.
    - if: ${{ !cancelled() && steps.restore.outcome == 'success' }}
      uses: actions/cache/save@v4
      with:
        path: ${{ steps.prepare.outputs.history }}
        key: ${{ inputs.name }}/${{ steps.prepare.outputs.id }}
