#!/usr/bin/env bash
# Measures us beside other programs, and writes the tables and the chart of docs/performance.md.
# Give it a machine with nothing else to do. HIVEKAD_BENCH_ROUNDS (3) is how often each one runs.
# Usage: scripts/bench.sh [PART...]    With no part named, all.
#   python        Stores and reads from Python, beside OpenDHT and hivemind
#   cpp           The same from C++, beside Debian's OpenDHT, on 16 nodes and on 64
#   batches       store_many and get_many, beside hivemind's
#   store         The store alone, beside bare RocksDB
#   seed          What a seed costs, beside hivemind-dht
#   frozen        Reads while a fifth of the nodes are frozen, beside hivemind
#   far           Round trips at 100 ms, with and without loss, beside OpenDHT and hivemind
#   links         Large values at 10 Mbit/s, cold starts, and a stream beside plain TCP
#   models        A model to 8 and to 24 hosts at 5 Mbit/s, beside libtorrent; takes 20 minutes
#   calls         Calls and large messages, beside hivemind and Dask
#   coordination  Watches, and barriers beside torch's TCPStore
#   jobs          How soon training resumes and agents meet, beside torchrun's c10d; takes 20 minutes
#   drop_in       Stores, reads and loading state under hivemind, beside stock hivemind
#   averaging     Rounds among four peers, under hivemind and in a Group, beside hivemind and gloo
#   features      Every other feature from Python, C++ and dhttool, beside a peer or a floor
#   growth        Ten times the keys, subkeys and watchers
#   size          1,024 nodes, 10 million records and 5,000 connections; needs 3 GB of disk
set -euo pipefail
. "$(dirname "$0")/lib/peers.sh"
cd "$root"

parts=(python cpp batches store seed frozen far links models calls coordination jobs drop_in averaging
  features growth size)
(($#)) || set -- "${parts[@]}"
for part in "$@"; do
  [[ " ${parts[*]} " == *" $part "* ]] || die "there is no benchmark '$part', only: ${parts[*]}"
done
[[ ${HIVEKAD_BENCH_ROUNDS:-3} =~ ^[1-9][0-9]*$ ]] ||
  die "HIVEKAD_BENCH_ROUNDS must be a whole number above zero"

need_packages "${build_packages[@]}" "${test_packages[@]}" "${bench_packages[@]}"
need_python
need_hivemind
need_environment "$opendht_env" opendht==4.4.2
need_environment "$dask_env" distributed cryptography numpy
need_environment "$libtorrent_env" libtorrent==2.1.1
build release dhtnode dhttool hivekad_python bench/all

ulimit -n "$(ulimit -Hn)"
# The test network is the stress tests' own.
export PYTHONPATH=$root/build/release/python:$root/tests/stress:$root/tests/cli
export PYTHONDONTWRITEBYTECODE=1 TORCH_CPP_LOG_LEVEL=ERROR
on_loopback_only python3 bench/compare "$root/build/release" "$python_env/bin/python" \
  "$hivemind_env/bin/python" "$opendht_env/bin/python" "$dask_env/bin/python" \
  "$libtorrent_env/bin/python" "$@"
