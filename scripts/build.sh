#!/usr/bin/env bash
# Installs what is missing and builds the programs into build/release/bin.
set -euo pipefail
. "$(dirname "$0")/lib/common.sh"

need_packages "${build_packages[@]}" "${test_packages[@]}"
build release dhtnode dhttool
