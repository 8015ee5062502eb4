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
    conda_environment "$hivemind_env" python=3.11 pytorch-cpu pip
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
  conda_environment "$kubo_env" kubo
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

site_of() { "$1/bin/python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))'; }

# An environment that sees hivemind's behind its own packages, since a second torch would take
# gigabytes. Usage: borrow_torch FOLDER PACKAGE...
borrow_torch() {
  local folder=$1
  shift
  need_hivemind
  say "Installing $* into $folder"
  "$hivemind_env/bin/python" -m venv --clear "$folder"
  site_of "$hivemind_env" >"$(site_of "$folder")/torch.pth"
  "$folder/bin/pip" install --quiet --disable-pip-version-check --no-warn-conflicts "$@" >&2
}

# unpack_hivemind VERSION FOLDER    Leaves the source release in FOLDER/source.
unpack_hivemind() {
  "$hivemind_env/bin/python" -m pip download --quiet --disable-pip-version-check --no-deps \
    --no-build-isolation --no-binary hivemind "hivemind==$1" --dest "$2" >&2
  mkdir "$2/source"
  tar -xf "$2/hivemind-$1.tar.gz" --strip-components=1 -C "$2/source"
}

transformers_env=$cache/transformers

need_transformers() {
  [[ -e $transformers_env/complete ]] && return
  borrow_torch "$transformers_env" transformers
  touch "$transformers_env/complete"
}

hivemind_tests_env=$cache/hivemind-$hivemind_version-tests

# With pytest 9, even an empty forked test fails.
need_hivemind_tests() {
  [[ -e $hivemind_tests_env/complete ]] && return
  borrow_torch "$hivemind_tests_env" pytest==8.3.5 pytest-asyncio==0.26.0 pytest-forked==1.6.0 \
    psutil scikit-learn
  unpack_hivemind "$hivemind_version" "$hivemind_tests_env"
  touch "$hivemind_tests_env/complete"
}

petals_env=$cache/petals-2.2.0

# The hivemind that Petals pins has no wheel, and its build downloads the Go daemon. So its Python
# gets the daemon and the protobuf classes of the later release.
need_petals() {
  [[ -e $petals_env/complete ]] && return
  borrow_torch "$petals_env" transformers==4.34.1 'accelerate<0.25' peft==0.5.0 'pydantic<2' \
    tensor-parallel==1.0.23 'numpy<2' 'scipy<1.14' multiaddr==0.0.9 pymultihash speedtest-cli \
    humanfriendly async-timeout sentencepiece Dijkstar cpufeature
  "$petals_env/bin/pip" install --quiet --disable-pip-version-check --no-deps petals==2.2.0.post1 >&2
  unpack_hivemind 1.1.10.post2 "$petals_env"
  cp "$(site_of "$hivemind_env")"/hivemind/proto/*_pb2.py "$petals_env/source/hivemind/proto"
  cp "$(site_of "$hivemind_env")/hivemind/hivemind_cli/p2pd" "$petals_env/source/hivemind/hivemind_cli"
  # torch has moved a name that it imports.
  sed -i 's/torch.cuda.amp.grad_scaler/torch.amp.grad_scaler/' \
    "$petals_env/source/hivemind/optim/grad_scaler.py"
  mv "$petals_env/source/hivemind" "$(site_of "$petals_env")"
  touch "$petals_env/complete"
}

# Runs a command in a network namespace that has only loopback, because stock peers look for
# routers to open ports on.
on_loopback_only() {
  local as_root=()
  ((EUID == 0)) || as_root=(--map-root-user)
  PATH=$PATH:/usr/sbin:/sbin unshare --net "${as_root[@]}" sh -c 'ip link set lo up && exec "$@"' sh "$@"
}
