name: bayplan
description: Tells you what Kubernetes will do with a change, in a comment on its pull request.

inputs:
  args:
    description: >-
      What follows `bayplan`, such as `plan -c cluster.json.gz -f manifests`, on one line or several.
      Quotes group words. No shell reads it, so nothing is expanded.
    required: true
  fail-on:
    description: The verdicts that fail the step, or `none`. Bad input always does.
    default: blocked unknown
  comment:
    description: "Whether to keep one comment on the pull request up to date. It needs `pull-requests: write`."
    default: "true"
  upload:
    description: Whether to attach the reports to the run.
    default: "true"
  name:
    description: Tells the comments and artifacts of several uses apart. By default it is the command, such as `plan`.
    default: ""
  working-directory:
    description: Where the paths in `args` start from.
    default: .
  token:
    description: The token that writes the comment.
    default: ${{ github.token }}

outputs:
  verdict:
    description: "`ok`, `blocked` or `unknown`. It is empty if there is no answer."
    value: ${{ steps.ask.outputs.verdict }}
  reports:
    description: The folder that holds answer.json, answer.md and answer.html.
    value: ${{ steps.ask.outputs.reports }}

# An input reaches a script only as a variable, and never as a part of its text.
runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.12"
        update-environment: false
    - id: install
      name: Install bayplan
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: '"$PYTHON" "$GITHUB_ACTION_PATH/scripts/action.py" install'
    - id: ask
      name: Ask
      shell: bash
      env:
        PYTHON: ${{ steps.install.outputs.python }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_COMMENT: ${{ inputs.comment }}
        INPUT_FAIL_ON: ${{ inputs.fail-on }}
        INPUT_NAME: ${{ inputs.name }}
        INPUT_UPLOAD: ${{ inputs.upload }}
        INPUT_WORKING_DIRECTORY: ${{ inputs.working-directory }}
      run: '"$PYTHON" "$GITHUB_ACTION_PATH/scripts/action.py" ask'
    - id: upload
      name: Attach the reports
      if: inputs.upload == 'true' && steps.ask.outputs.verdict != ''
      uses: actions/upload-artifact@v4
      with:
        name: bayplan-${{ steps.ask.outputs.name }}
        path: ${{ steps.ask.outputs.reports }}
        overwrite: true
    - id: comment
      name: Comment
      if: inputs.comment == 'true'
      shell: bash
      env:
        PYTHON: ${{ steps.install.outputs.python }}
        ARTIFACT_URL: ${{ steps.upload.outputs.artifact-url }}
        NAME: ${{ steps.ask.outputs.name }}
        NUMBER: ${{ github.event.pull_request.number }}
        REPORTS: ${{ steps.ask.outputs.reports }}
        TOKEN: ${{ inputs.token }}
      run: '"$PYTHON" "$GITHUB_ACTION_PATH/scripts/action.py" comment'
    - id: verdict
      name: Verdict
      shell: bash
      env:
        CODE: ${{ steps.ask.outputs.code }}
      run: exit "$CODE"
