#!/usr/bin/env bash
# Runs the benchmarks that docs/performance.md reports. Give it a machine with nothing else to do.
# Usage: scripts/bench.sh [own] [calls] [barriers]    With no word, all.
#   own       The Google Benchmark programs
#   calls     Calls and large messages, in alternation with hivemind, Dask and bare loops
#   barriers  Barriers of 16, 64 and 256 processes, in alternation with torch's TCPStore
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

bench_barriers() {
  need_hivemind
  build release dhtnode dhttool barrier_rank
  on_loopback_only python3 bench/peers/compare_barriers.py build/release "$hivemind_env/bin/python"
}

parts=(own calls barriers)
(($#)) || set -- "${parts[@]}"
for part in "$@"; do
  [[ " ${parts[*]} " == *" $part "* ]] || die "there is no benchmark '$part', only: ${parts[*]}"
done
need_packages "${build_packages[@]}" "${test_packages[@]}"
for part in "$@"; do "bench_$part"; done
