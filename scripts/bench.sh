#!/usr/bin/env bash
# Runs the benchmarks that docs/performance.md reports. Give it a machine with nothing else to do.
# Usage: scripts/bench.sh [own] [calls]    With no word, both.
#   own     The Google Benchmark programs
#   calls   Calls and large messages, in alternation with hivemind, Dask and bare loops
set -euo pipefail
. "$(dirname "$0")/lib/peers.sh"
cd "$root"

bench_own() {
  local names=(value dht store swarm calls) name
  build release "${names[@]/%/_bench}"
  for name in "${names[@]}"; do "build/release/bench/${name}_bench"; done
}

bench_calls() {
  need_hivemind
  need_dask
  build release calls_bench floor_bench
  on_loopback_only python3 bench/peers/compare_calls.py build/release/bench \
    "$hivemind_env/bin/python" "$dask_env/bin/python"
}

(($#)) || set -- own calls
for part in "$@"; do
  [[ $part == own || $part == calls ]] || die "there is no benchmark '$part', only: own calls"
done
need_packages "${build_packages[@]}" "${test_packages[@]}"
for part in "$@"; do "bench_$part"; done
