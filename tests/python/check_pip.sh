#!/usr/bin/env bash
# Installs the checkout and then its last commit with pip, as a user would, and runs the main job
# from outside it.
set -euo pipefail
. "$(dirname "$0")/../../scripts/lib/common.sh"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
unset PYTHONPATH
python3 -m venv venv
install() { venv/bin/pip install --disable-pip-version-check "$@"; }

if install --config-settings cmake.define.CMAKE_DISABLE_FIND_PACKAGE_spdlog=ON "$root" >log 2>&1; then
  die "pip succeeded with a library hidden"
fi
grep -q 'libspdlog-dev' log || die "pip did not say what to install: $(cat log)"

for source in "$root" "git+file://$root"; do
  # This folder is as deep as the release build's, with which it can then share ccache's entries.
  install --quiet --force-reinstall --config-settings build-dir=build/pip "$source"
  HIVEKAD_BIN=$work/venv/bin PYTHONPATH=$root/tests/cli venv/bin/python -B "$root/tests/python/installed_job.py"
done
