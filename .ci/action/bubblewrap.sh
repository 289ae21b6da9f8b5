#!/usr/bin/env bash
# Isolating an agent, hiding the key and running a trial all need user namespaces, which Ubuntu 24.04 restricts.
set -uo pipefail

works() { bwrap --unshare-all --ro-bind / / --proc /proc true 2>/dev/null; }

works && exit 0

# GitHub's machines are thrown away after the job. Anybody else's is theirs to change.
if [ "${RUNNER_ENVIRONMENT:-}" = github-hosted ]; then
  if ! command -v bwrap >/dev/null; then
    sudo -n apt-get update -qq
    sudo -n apt-get install -y -qq bubblewrap >/dev/null
  fi
  works || sudo -n sysctl -q -w kernel.apparmor_restrict_unprivileged_userns=0
  works && exit 0
fi

problem="bubblewrap does not work on this runner. It needs Linux, the package bubblewrap, and user namespaces."
if [ "$LEDGER_ACTION_ISOLATE" != false ]; then
  echo "::error::$problem"
  exit 1
fi
echo "::warning::$problem The agent may be able to read the key and the token."
