# shellcheck shell=bash
# Shared by the scripts: where things are, and how missing packages get installed.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
cache=${HIVEKAD_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/hivekad}

build_packages=(
  g++ cmake ninja-build ccache pkg-config
  libboost-dev libsodium-dev libssl-dev libmsgpack-cxx-dev librocksdb-dev libprotozero-dev
  libspdlog-dev libfmt-dev nlohmann-json3-dev libdlpack-dev
)
test_packages=(libgtest-dev libgmock-dev librapidcheck-dev libbenchmark-dev python3 openssl openssh-client)
# The readers of the man pages, the completion and the unit.
install_test_packages=(man-db groff-base zsh fish systemd)
bench_packages=(libopendht-dev)

say() { printf '%s\n' "$*" >&2; }

die() {
  say "error: $*"
  exit 1
}

# Installs those of the named Debian packages that are missing. Elsewhere it only names them,
# and leaves it to CMake to find out whether their equivalents are there.
need_packages() {
  if ! command -v apt-get >/dev/null || ! command -v dpkg-query >/dev/null; then
    say "This system has no apt. If the next step fails, install its equivalents of: $*"
    return
  fi
  local missing=() package sudo=()
  for package in "$@"; do
    dpkg-query -W -f='${Status}\n' "$package" 2>/dev/null | grep -q 'ok installed' ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if ((EUID != 0)); then
    command -v sudo >/dev/null || die "as root, run: apt-get install ${missing[*]}"
    sudo=(sudo)
  fi
  say "Installing ${missing[*]}"
  "${sudo[@]}" apt-get update -qq >&2
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# conda_environment FOLDER PACKAGE...    Makes it anew, from conda-forge alone.
conda_environment() {
  command -v micromamba >/dev/null || die "this needs micromamba on PATH; mamba.readthedocs.io says how to get it"
  say "Installing ${*:2} into $1"
  rm -rf "$1"
  mkdir -p "$(dirname "$1")"
  local said
  said=$(micromamba create --yes --prefix "$1" --override-channels --channel conda-forge "${@:2}" 2>&1) ||
    die "$said"
}

python_env=$cache/python-1

# Makes the release build include the Python package and its tests.
need_python() {
  need_packages python3-dev python3-venv
  if ! "$python_env/bin/python" -c 'import nanobind, numpy, pytest' 2>/dev/null; then
    say "Installing nanobind, numpy and pytest into $python_env"
    python3 -m venv --clear "$python_env"
    "$python_env/bin/pip" install --quiet --disable-pip-version-check \
      nanobind==2.9.2 numpy==2.2.1 pytest==8.3.4 >&2
  fi
  (cd "$root" &&
    cmake --preset release --log-level=WARNING -DHIVEKAD_PYTHON="$python_env/bin/python" >/dev/null)
}

# build PRESET [TARGET...]    HIVEKAD_WERROR=ON in the environment makes warnings errors.
build() {
  local preset=$1
  shift
  (cd "$root" && cmake --preset "$preset" --log-level=WARNING \
    ${HIVEKAD_WERROR:+"-DHIVEKAD_WERROR=$HIVEKAD_WERROR"} >/dev/null &&
    cmake --build --preset "$preset" --parallel "$(getconf _NPROCESSORS_ONLN)" ${1:+--target "$@"} >&2)
}
