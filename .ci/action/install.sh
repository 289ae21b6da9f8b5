#!/usr/bin/env bash
# Installs the ledger from the action's own checkout, so that pinning the action pins the ledger.
set -euo pipefail

source=$(cd "$GITHUB_ACTION_PATH/../.." && pwd)
work=$(mktemp -d "$RUNNER_TEMP/evidence-ledger.XXXXXX")

# Without -I, a pull request's own venv.py or pip/ would be run.
"$LEDGER_ACTION_PYTHON" -I -m venv "$work/venv"
"$work/venv/bin/python" -I -m pip install --quiet --disable-pip-version-check \
  "$source${LEDGER_ACTION_EXTRAS:+[$LEDGER_ACTION_EXTRAS]}"

{
  echo "work=$work"
  echo "ledger=$work/venv/bin/ledger"
  echo "index=${XDG_CACHE_HOME:-$HOME/.cache}/evidence-ledger"
} >>"$GITHUB_OUTPUT"
