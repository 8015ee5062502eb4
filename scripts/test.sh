#!/usr/bin/env bash
# Installs what is missing, builds, and runs the tests.
# Usage: scripts/test.sh [--quick] [CTEST OPTION...]
#   --quick leaves out the slow tests and those that need other programs, such as stock hivemind.
set -euo pipefail
. "$(dirname "$0")/lib/peers.sh"

need_packages "${build_packages[@]}" "${test_packages[@]}"
need_python
selection=()
jobs=$(getconf _NPROCESSORS_ONLN)
if [[ ${1:-} == --quick ]]; then
  shift
  selection=(--label-exclude slow)
  jobs=$((jobs + 1)) # These tests spend part of their time waiting, which leaves room for one more.
else
  need_packages "${install_test_packages[@]}"
  need_kubo
  need_promtool
  need_hivemind
fi

build release
cd "$root"
ctest --preset release --parallel "$jobs" "${selection[@]}" "$@"
