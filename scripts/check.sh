#!/usr/bin/env bash
# The slow checks. With no step named, it runs all but the soak.
# Usage: scripts/check.sh [STEP...]
#   fuzz   Each fuzzer for HIVEKAD_FUZZ_SECONDS (10); HIVEKAD_FUZZERS names some, as in "dht yamux"
#   asan   The quick tests under AddressSanitizer and UBSan
#   tsan   The tests of net, node and the services under ThreadSanitizer
#   model  A 2 GB model is fetched within 200 MB of memory on each side; needs 4 GB of disk
#   pretrained A real model is downloaded, served by name, fetched, and loaded by transformers
#   hivemind hivemind's own tests, on our node; HIVEKAD_PYTEST has options for pytest, such as -k
#   petals Petals, with a tiny random model, gives the same tokens as transformers
#   pip    pip compiles the checkout, and a git URL, into a fresh environment, where the main job runs
#   wheel  The portable wheels and tarball, in a root with only glibc 2.28; needs micromamba
#   current The build and the quick tests on conda-forge's latest compiler and libraries
#   sim    The long simulations: barriers, racing claims, chaos, and a turnover of 10,000 nodes
#   outage Events over a link that is cut for 40 s
#   upgrade A swarm of the first release, built from the history, is upgraded a node at a time
#   tree   An installed tree is moved and used; then add_subdirectory and FetchContent
#   deb    The Debian packages in a new, minimal system; needs root or subordinate user ids
#   browser The status page, in headless Chromium. It leaves screenshots in build/screenshots
#   soak   Daemons under load and churn for HIVEKAD_SOAK_SECONDS (1200)
# To add a step, write step_NAME, and name it here and in `steps` or `default_steps`.
set -euo pipefail
. "$(dirname "$0")/lib/peers.sh"
. "$root/scripts/lib/toolchains.sh"
cd "$root"

default_steps=(tree deb pip wheel current browser sim outage upgrade fuzz asan tsan model pretrained
  hivemind petals)
steps=("${default_steps[@]}" soak)

# run_tests PRESET [CTEST OPTION...]
run_tests() {
  ctest --preset "$@" --parallel "$(getconf _NPROCESSORS_ONLN)"
}

# The corpus stays in the build folder, so that each run goes on from the last.
run_fuzzer() {
  local name=$1 seconds=$2 folder=build/fuzz/runs/$1 TIMEFORMAT='%0U s user, %0S s system' cpu
  mkdir -p "$folder/corpus"
  if ! cpu=$({ time HIVEKAD_FUZZ_SEEDS=$folder/corpus "build/fuzz/bin/${name}_fuzz" \
    -max_total_time="$seconds" -max_len=4096 -timeout=120 -print_final_stats=1 \
    -artifact_prefix="$folder/" "$folder/corpus" >"$folder/log" 2>&1; } 2>&1); then
    tail -n 60 "$folder/log" >&2
    die "$name failed; build/fuzz/bin/${name}_fuzz FILE replays the input that it left in $folder"
  fi
  echo "$name: $(sed -n 's/^stat::number_of_executed_units: *//p' "$folder/log") executions, $cpu"
}

step_fuzz() {
  local seconds=${HIVEKAD_FUZZ_SECONDS:-10} known names name
  # libFuzzer would take anything else as "for ever".
  [[ $seconds =~ ^[1-9][0-9]*$ ]] || die "HIVEKAD_FUZZ_SECONDS must be a whole number above zero"
  known=$(basename --multiple --suffix=_fuzz.cpp tests/fuzz/*_fuzz.cpp | xargs)
  read -ra names <<<"${HIVEKAD_FUZZERS:-$known}"
  for name in "${names[@]}"; do
    [[ " $known " == *" $name "* ]] || die "there is no fuzzer '$name', only: $known"
  done
  need_packages clang-19 libclang-rt-19-dev llvm
  # Any version will do, but the sanitizers look only for their own.
  export ASAN_SYMBOLIZER_PATH=${ASAN_SYMBOLIZER_PATH:-$(command -v llvm-symbolizer)}
  build fuzz
  for name in "${names[@]}"; do run_fuzzer "$name" "$seconds"; done
}

step_sim() {
  build release simulate coordination_test
  HIVEKAD_SEEDS=1000 build/release/tests/bin/coordination_test --gtest_filter='Simulated*'
  HIVEKAD_SEEDS=5000 build/release/tests/bin/coordination_test --gtest_filter='SimulatedGroup.KeepsItsRules*'
  build/release/tests/bin/coordination_test --gtest_filter='SimulatedModels.DISABLED*' \
    --gtest_also_run_disabled_tests
  build/release/tests/bin/simulate chaos 1 2000
  build/release/tests/bin/simulate turnover 10000 30 1
}

step_outage() {
  need_packages iproute2
  build release dhtnode dhttool member
  HIVEKAD_OUTAGE_SECONDS=40 tests/stress/run.sh -m unittest test_jobs -k link_is_cut
}

step_upgrade() {
  local release=9295d9a
  local folder=$cache/release-$release
  need_packages git iproute2
  if [[ ! -e $folder/complete ]]; then
    need_packages libcli11-dev # Only that release uses it.
    mkdir -p "$folder"
    git archive "$release" | tar -x -C "$folder"
    (root=$folder HIVEKAD_WERROR=OFF build dist dhtnode dhttool)
    touch "$folder/complete"
  fi
  build release dhtnode dhttool load
  HIVEKAD_OLD_BIN=$folder/build/dist/bin tests/stress/run.sh -m upgrade
}

step_asan() {
  build asan
  run_tests asan --label-exclude slow
}

step_tsan() {
  build tsan net_test node_test coordination_test averaging_test models_test hivemind_test
  TSAN_OPTIONS="halt_on_error=1 ${TSAN_OPTIONS:-}" \
    run_tests tsan --tests-regex '^(net|node|coordination|averaging|models|hivemind)\.'
}

step_model() {
  build release dhtnode dhttool
  python3 -B tests/cli/big_model.py
}

step_pretrained() {
  need_transformers
  build release dhtnode dhttool
  local check=("$transformers_env/bin/python" -B tests/cli/pretrained.py) snapshot
  snapshot=$(HF_HUB_CACHE=$cache/models "${check[@]}")
  HF_HUB_OFFLINE=1 on_loopback_only "${check[@]}" "$snapshot"
}

# with_our_node ENVIRONMENT ARGUMENT...    Runs that environment's Python, with hivemind patched.
with_our_node() {
  PYTHONPATH=$root/build/release/python:$root/tests/drop_in/upstream:$root/tests/cli \
    PYTHONDONTWRITEBYTECODE=1 PATH=$hivemind_env/bin:$PATH \
    on_loopback_only "$1/bin/python" -m hivekad.hivemind "${@:2}"
}

step_hivemind() {
  need_hivemind_tests
  need_python
  build release hivekad_python
  local options
  read -ra options <<<"${HIVEKAD_PYTEST:-}"
  (cd "$hivemind_tests_env/source/tests" &&
    with_our_node "$hivemind_tests_env" -m pytest -p on_our_node -p no:cacheprovider "${options[@]}")
}

step_petals() {
  need_petals
  need_python
  build release hivekad_python
  local -x HF_HUB_OFFLINE=1
  say "On stock hivemind:"
  PYTHONPATH=$root/tests/cli on_loopback_only "$petals_env/bin/python" -B tests/drop_in/petals_tokens.py
  say "On our node:"
  with_our_node "$petals_env" tests/drop_in/petals_tokens.py
}

step_tree() {
  need_packages man-db
  build dist
  tests/install/tree.sh build/dist --headers
  tests/install/subproject.sh
}

step_deb() {
  need_packages dpkg-dev file lintian mmdebstrap uidmap
  build dist
  tests/install/package.sh build/dist
}

step_pip() {
  need_packages git python3-dev python3-venv
  tests/python/check_pip.sh
}

step_wheel() {
  need_packages binutils bubblewrap busybox-static
  need_hivemind
  build release dhtnode dhttool call_peer
  HIVEKAD_WERROR=ON scripts/wheel.sh
  tests/install/portable.sh
}

step_current() (
  need_current_toolchain
  local folder=$current_toolchain
  export PATH=$folder/bin:$PATH
  cmake --preset release -B build/current --fresh --log-level=WARNING -DHIVEKAD_WERROR=ON \
    -DCMAKE_CXX_COMPILER="$folder/bin/g++" -DCMAKE_PREFIX_PATH="$folder;$folder/headers" \
    -Dspdlog_DIR="$root/packaging/portable" -DHIVEKAD_PYTHON="$folder/bin/python" >/dev/null
  cmake --build build/current --parallel "$(getconf _NPROCESSORS_ONLN)"
  HIVEKAD_ABORT_ON_BUG=1 ctest --test-dir build/current --label-exclude slow --output-on-failure \
    --no-tests=error --timeout 600 --parallel "$(getconf _NPROCESSORS_ONLN)"
)

step_browser() {
  need_browser
  build release dhtnode dhttool
  SCREENSHOTS=$root/build/screenshots on_loopback_only "$browser_env/bin/python" -B \
    -m unittest discover --start-directory tests/cli --pattern 'test_page*.py'
}

step_soak() {
  need_packages iproute2
  build release dhtnode dhttool load
  tests/stress/run.sh -m soak
}

(($#)) || set -- "${default_steps[@]}"
for step in "$@"; do
  [[ " ${steps[*]} " == *" $step "* ]] || die "there is no step '$step', only: ${steps[*]}"
done
need_packages "${build_packages[@]}" "${test_packages[@]}"
for step in "$@"; do
  say "== $step"
  "step_$step"
done
