#!/usr/bin/env bash
# The main job on a local swarm of five nodes: store under a model's schema hash, read it back,
# crash every node, read it again, and remove a part. All traffic stays on 127.0.0.1.
# It installs what is missing and builds, unless HIVEKAD_BIN names a folder with the programs.
set -euo pipefail
. "$(dirname "$0")/lib/common.sh"

if [[ -z ${HIVEKAD_BIN:-} ]]; then
  "$root/scripts/build.sh"
  HIVEKAD_BIN=$root/build/release/bin
fi
PATH=$(cd "$HIVEKAD_BIN" && pwd):$PATH
unset HIVEKAD_PEERS

pid=() address=()
work=$(mktemp -d)
cd "$work"

clean_up() {
  local status=$?
  if ((status != 0 && status < 128)); then tail -n 5 node*.log >&2 || true; fi
  if ((${#pid[@]})); then kill "${pid[@]}" 2>/dev/null || true; fi
  wait
  rm -rf "$work"
}
trap clean_up EXIT
trap 'exit 130' INT
trap 'exit 143' TERM

step() { printf '\n== %s\n' "$*"; }

# Prints a command, runs it, and prints what it said, which is also left in $output.
show() {
  local word line=\$
  for word in "$@"; do
    if [[ $word == *[\ \']* ]]; then line+=" \"$word\""; else line+=" $word"; fi
  done
  echo "$line"
  output=$("$@") || die "that command ended with status $?"
  echo "$output"
}

expect() { [[ $output == *"$1"* ]] || die "expected to see: $1"; }

# wait_until WHAT COMMAND...
wait_until() {
  local deadline=$((SECONDS + 60))
  until "${@:2}"; do
    ((SECONDS < deadline)) || die "gave up waiting until $1"
    sleep 0.02
  done
}

has_started() {
  kill -0 "${pid[$1]}" 2>/dev/null || die "node$1 did not start"
  [[ -s node$1.out ]]
}

# Node 1 is the seed. Each takes a free port at first, and the same one after a restart.
start_node() {
  local n=$1 multiaddr options=(--data-dir "node$1" --listen "${address[$1]:-127.0.0.1:0}")
  ((n == 1)) || options+=(--peer "${address[1]}")
  echo "\$ dhtnode ${options[*]} &"
  : >"node$n.out"
  dhtnode "${options[@]}" >"node$n.out" 2>>"node$n.log" &
  pid[n]=$!
  wait_until "node$n listens" has_started "$n"
  read -r multiaddr <"node$n.out"
  echo "$multiaddr"
  address[n]=127.0.0.1:$(cut -d/ -f5 <<<"$multiaddr")
}

sees_five_nodes() {
  [[ $(dhttool holders any --peer "$1" 2>/dev/null | grep -c ' absent ') == 5 ]]
}

start_swarm() {
  for n in 1 2 3 4 5; do start_node "$n"; done
  for n in 1 2 3 4 5; do wait_until "the nodes have met" sees_five_nodes "${address[n]}"; done
}

crash() {
  for n in "$@"; do
    echo "\$ kill -9 ${pid[n]}  # node$n"
    { kill -9 "${pid[n]}" && wait "${pid[n]}"; } 2>/dev/null || true
    unset "pid[n]"
  done
}

read_through() {
  show dhttool get model.safetensors --key-as schema --peer "${address[$1]}"
  [[ $output == "'worker-1': $first"$'\n'"'worker-2': $second" ]] || die "that is not what we stored"
}

# A safetensors file is the length of its header, the header, and the elements.
write_model() {
  local header='{"weight":{"dtype":"F32","shape":[2,3],"data_offsets":[0,24]}}'
  printf '\x40\0\0\0\0\0\0\0%-64s' "$header"
  head -c 24 /dev/zero
}

step "Start five nodes, each with a RocksDB store of its own"
start_swarm

step "Hash a model's schema: peers with the same tensor shapes get the same hash"
write_model >model.safetensors
show dhttool schema model.safetensors
expect 146f7c5c169704cb31db7afcc541179aee51384c # What hivemind computes for one float32 tensor of 2 by 3.

step "Two workers report under that hash, each with its own subkey and through its own node"
first="('step', 120, 0.25)" second="('step', 118, 0.5)"
store=(dhttool store model.safetensors --key-as schema --value-as literal --ttl 1h)
show "${store[@]}" "$first" --subkey worker-1 --peer "${address[1]}"
expect "5 replicas"
show "${store[@]}" "$second" --subkey worker-2 --peer "${address[2]}"
expect "5 replicas"

step "Read both through a third node"
read_through 3

step "Crash three nodes, the seed among them: the other two still answer"
crash 1 2 3
read_through 4

step "Crash the last two as well, restart all five, and read again: it comes from their disks"
crash 4 5
start_swarm
read_through 3

step "See who holds the key, and what one node holds"
show dhttool holders model.safetensors --key-as schema --peer "${address[5]}"
[[ $(grep -c ' latest ' <<<"$output") == 5 ]] || die "expected the latest version on all five"
show dhttool keys --data-dir node1
expect "$first"
expect "$second"

step "Remove one worker's report: the other stays"
show dhttool remove model.safetensors --key-as schema --subkey worker-1 --peer "${address[2]}"
expect "5 replicas"
show dhttool get model.safetensors --key-as schema --peer "${address[4]}"
[[ $output == "'worker-2': $second" ]] || die "expected only the second worker"

step "Done: every read matched what was stored. docs/cli.md describes both programs"
