#!/usr/bin/env bash
# Runs Python with this folder's modules, with mounts of its own and a network of only loopback.
# Usage: tests/stress/run.sh -m unittest test_crashes | -m soak | -m measure
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
as_root=()
((EUID == 0)) || as_root=(--map-root-user)
export PATH=$PATH:/usr/sbin:/sbin PYTHONPATH=$here:$here/../cli PYTHONDONTWRITEBYTECODE=1
exec unshare --net --mount "${as_root[@]}" sh -c 'ip link set lo up && exec "$@"' sh python3 -u "$@"
