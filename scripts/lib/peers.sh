# shellcheck shell=bash
# The stock programs that we test against. They live in the cache, so a clean checkout reuses them.
. "$(dirname "${BASH_SOURCE[0]}")/common.sh"

hivemind_version=1.1.12
hivemind_env=$cache/hivemind-$hivemind_version

# Looks for the packages without importing them, which takes seconds.
have_hivemind() {
  "$hivemind_env/bin/python" - "$hivemind_version" 2>/dev/null <<'END'
import sys
from importlib.metadata import version

for name in ("torch", "numpy", "pytest", "bitsandbytes"):
    version(name)
sys.exit(version("hivemind") != sys.argv[1])
END
}

need_hivemind() {
  need_packages iproute2 nftables util-linux
  have_hivemind && return
  say "Installing hivemind $hivemind_version into $hivemind_env"
  rm -rf "$hivemind_env"
  mkdir -p "$cache"
  if command -v micromamba >/dev/null; then
    # pip's default torch is several gigabytes larger than this one.
    micromamba create -y -q -p "$hivemind_env" -c conda-forge python=3.11 pytorch-cpu pip >&2
  else
    need_packages python3-venv
    python3 -m venv "$hivemind_env"
  fi
  # hivemind's 8-bit tensor decoding fails on later versions of numpy.
  "$hivemind_env/bin/python" -m pip install --quiet --disable-pip-version-check \
    "hivemind[bitsandbytes]==$hivemind_version" 'numpy<2.3' pytest >&2
  have_hivemind || die "hivemind did not install into $hivemind_env"
}

kubo_env=$cache/kubo

# kubo's program is called ipfs. One that is on PATH will do.
need_kubo() {
  if [[ -x $kubo_env/bin/ipfs ]] || command -v ipfs >/dev/null; then return; fi
  if ! command -v micromamba >/dev/null; then
    say "The test against kubo will fail: put its 'ipfs' on PATH, or install micromamba so that" \
      "it can be fetched from conda-forge"
    return
  fi
  say "Installing kubo into $kubo_env"
  rm -rf "$kubo_env"
  mkdir -p "$cache"
  micromamba create -y -q -p "$kubo_env" -c conda-forge kubo >&2
}

# Debian's package is only unpacked, since installing it would start a server. From Debian 13 on,
# promtool has one of its own.
unpack_promtool() (
  work=$(mktemp -d) && cd "$work" || exit
  trap 'rm -rf "$work"' EXIT
  { apt-get download -qq promtool || apt-get download -qq prometheus; } 2>/dev/null &&
    dpkg-deb -x ./*.deb . && mv usr/bin/promtool "$cache"
)

need_promtool() {
  if [[ -x $cache/promtool ]] || command -v promtool >/dev/null; then return; fi
  say "Unpacking promtool into $cache"
  mkdir -p "$cache"
  local sudo=()
  ((EUID == 0)) || sudo=(sudo)
  unpack_promtool || { "${sudo[@]}" apt-get update -qq >&2 && unpack_promtool; } ||
    say "The test of the metrics will fail: put Prometheus's promtool on PATH"
}

browser_env=$cache/playwright-1.55.0

need_browser() {
  need_packages chromium fonts-dejavu-core iproute2 python3-venv util-linux
  [[ -e $browser_env/complete ]] && return
  say "Installing Playwright into $browser_env"
  python3 -m venv --clear "$browser_env"
  "$browser_env/bin/pip" install --quiet --disable-pip-version-check playwright==1.55.0 >&2
  touch "$browser_env/complete"
}

dask_env=$cache/dask
libtorrent_env=$cache/libtorrent
opendht_env=$cache/opendht

# need_environment FOLDER PACKAGE...
need_environment() {
  local folder=$1
  shift
  [[ -e $folder/complete ]] && return
  say "Installing $* into $folder"
  need_packages python3-venv
  python3 -m venv --clear "$folder"
  "$folder/bin/pip" install --quiet --disable-pip-version-check "$@" >&2
  touch "$folder/complete"
}

transformers_env=$cache/transformers

# It borrows the torch of hivemind's environment, since a second one would take gigabytes.
need_transformers() {
  need_hivemind
  [[ -e $transformers_env/complete ]] && return
  say "Installing transformers into $transformers_env"
  local site='import sysconfig; print(sysconfig.get_path("purelib"))'
  "$hivemind_env/bin/python" -m venv --clear "$transformers_env"
  "$transformers_env/bin/pip" install --quiet --disable-pip-version-check transformers >&2
  "$hivemind_env/bin/python" -c "$site" >"$("$transformers_env/bin/python" -c "$site")/torch.pth"
  touch "$transformers_env/complete"
}

# Runs a command in a network namespace that has only loopback, because stock peers look for
# routers to open ports on.
on_loopback_only() {
  local as_root=()
  ((EUID == 0)) || as_root=(--map-root-user)
  PATH=$PATH:/usr/sbin:/sbin unshare --net "${as_root[@]}" sh -c 'ip link set lo up && exec "$@"' sh "$@"
}
