#!/usr/bin/env bash
# Runs pytest with stock hivemind and kubo, in a network namespace that has only loopback, because
# stock peers look for routers to open ports on.
# Usage: tests/interop/run.sh [PYTEST ARGUMENT...]
set -euo pipefail
. "$(dirname "$0")/../../scripts/lib/peers.sh"

have_hivemind || die "stock hivemind is not in $hivemind_env; scripts/test.sh installs it"
export PATH=$kubo_env/bin:$PATH PYTHONPATH=$root/tests/cli
# These would point the tests' nodes at somebody's real swarm.
unset HIVEKAD_PEERS HIVEKAD_SWARM_KEY_FILE
# A test that hangs shows its threads' stacks before ctest ends it.
on_loopback_only "$hivemind_env/bin/python" -m pytest -q -p no:cacheprovider \
  -o faulthandler_timeout=300 "$@"
