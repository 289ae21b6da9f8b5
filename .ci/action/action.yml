name: evidence-ledger
description: Scan the code with an agent or a scanner, record the run, and fail a pull request that brings a new case.

inputs:
  args:
    description: Options for `ledger scan`, and any `-- COMMAND`. Quotes group words, and no shell sees them.
    required: true
  key:
    description: The text of a run key that the ledger lists. A job that publishes nothing needs none.
    default: ""
  draft:
    description: The name of a draft in the ledger's priors/. The default is the only one there.
    default: ""
  fail-on:
    description: Which cases fail a pull request or a merge group, `new` or `open`.
    default: new
  publish-in-public:
    description: Push and show findings although the repository is public.
    default: "false"
  comment:
    description: Keep one comment on the pull request up to date.
    default: "true"
  sarif:
    description: Upload the cases to code scanning.
    default: "false"
  name:
    description: Tells this scan's comment and SARIF category from those of another scan.
    default: ledger
  isolate:
    description: Run the agent under `--isolate`. Without it, the agent can tamper with the steps that follow.
    default: "true"
  branch:
    description: The ledger's branch.
    default: ledger
  path:
    description: The top of the checkout.
    default: .
  python:
    description: The Python, 3.11 or later, with which to install the ledger.
    default: python3
  extras:
    description: The ledger's extras to install, such as `timestamps,daytona`.
    default: ""

outputs:
  result:
    description: "`passed` or `failed`."
    value: ${{ steps.report.outputs.result }}
  ledger:
    description: The path of the installed command.
    value: ${{ steps.install.outputs.ledger }}

# Inputs reach the scripts only as variables. The step that launches the agent gets neither the key nor the token.
runs:
  using: composite
  steps:
    - name: Install the ledger
      id: install
      shell: bash
      env:
        LEDGER_ACTION_PYTHON: ${{ inputs.python }}
        LEDGER_ACTION_EXTRAS: ${{ inputs.extras }}
      run: bash "$GITHUB_ACTION_PATH/install.sh"

    - name: Make bubblewrap work
      shell: bash
      env:
        LEDGER_ACTION_ISOLATE: ${{ inputs.isolate }}
      run: bash "$GITHUB_ACTION_PATH/bubblewrap.sh"

    - name: Restore the index
      uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ steps.install.outputs.index }}
        key: evidence-ledger-index-newest
        restore-keys: evidence-ledger-index-

    - name: Fetch the ledger, and find the base
      id: prepare
      shell: bash
      working-directory: ${{ inputs.path }}
      env:
        LEDGER_ACTION_WORK: ${{ steps.install.outputs.work }}
        LEDGER_ACTION_TOKEN: ${{ github.token }}
        LEDGER_ACTION_KEY: ${{ inputs.key }}
        LEDGER_ACTION_ARGS: ${{ inputs.args }}
        LEDGER_ACTION_DRAFT: ${{ inputs.draft }}
        LEDGER_ACTION_FAIL_ON: ${{ inputs.fail-on }}
        LEDGER_ACTION_PUBLISH_IN_PUBLIC: ${{ inputs.publish-in-public }}
        LEDGER_ACTION_SARIF: ${{ inputs.sarif }}
        LEDGER_ACTION_ISOLATE: ${{ inputs.isolate }}
        LEDGER_ACTION_BRANCH: ${{ inputs.branch }}
      run: exec "$LEDGER_ACTION_WORK/venv/bin/python" -E -s "$GITHUB_ACTION_PATH/prepare.py"

    - name: Scan
      id: scan
      shell: bash
      working-directory: ${{ inputs.path }}
      env:
        LEDGER_ACTION_WORK: ${{ steps.install.outputs.work }}
      run: exec "$LEDGER_ACTION_WORK/venv/bin/python" -E -s "$GITHUB_ACTION_PATH/scan.py"

    - name: Publish, and remove the key
      id: publish
      if: ${{ always() && steps.prepare.outcome != 'skipped' }}
      shell: bash
      working-directory: ${{ inputs.path }}
      env:
        LEDGER_ACTION_WORK: ${{ steps.install.outputs.work }}
      run: exec "$LEDGER_ACTION_WORK/venv/bin/python" -E -s "$GITHUB_ACTION_PATH/publish.py"

    - name: Upload to code scanning
      id: upload
      if: ${{ !cancelled() && steps.publish.outputs.sarif != '' }}
      uses: github/codeql-action/upload-sarif@8aad20d150bbac5944a9f9d289da16a4b0d87c1e # v4.36.2
      with:
        sarif_file: ${{ steps.publish.outputs.sarif }}
        checkout_path: ${{ steps.publish.outputs.checkout }}
        category: ${{ inputs.name }}

    - name: Save the index
      if: ${{ !cancelled() && steps.publish.outputs.cache != '' }}
      uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ steps.install.outputs.index }}
        key: evidence-ledger-index-${{ steps.publish.outputs.cache }}

    - name: Write the summary and the comment
      id: report
      if: ${{ always() && steps.install.outcome == 'success' }}
      shell: bash
      env:
        LEDGER_ACTION_WORK: ${{ steps.install.outputs.work }}
        LEDGER_ACTION_TOKEN: ${{ github.token }}
        LEDGER_ACTION_PUBLISH_IN_PUBLIC: ${{ inputs.publish-in-public }}
        LEDGER_ACTION_COMMENT: ${{ inputs.comment }}
        LEDGER_ACTION_NAME: ${{ inputs.name }}
        LEDGER_ACTION_SCANNED: ${{ steps.scan.outcome }}
        LEDGER_ACTION_PUBLISHED: ${{ steps.publish.outcome }}
        LEDGER_ACTION_UPLOADED: ${{ steps.upload.outcome }}
      run: exec "$LEDGER_ACTION_WORK/venv/bin/python" -E -s "$GITHUB_ACTION_PATH/report.py"
