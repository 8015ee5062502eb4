#!/usr/bin/env bash
# Builds wheels, and a tarball of the programs, into dist/. They run on any x86-64 Linux with glibc
# 2.28 or later. The compiler and the libraries come from conda-forge, through micromamba.
# Usage: scripts/wheel.sh [PYTHON VERSION...]    By default 3.10, 3.11 and 3.12.
#   The wheel for 3.12 uses the stable ABI, so it serves every later version too.
set -euo pipefail
. "$(dirname "$0")/lib/toolchains.sh"
cd "$root"

toolchain=$portable_toolchain
build=$root/build/portable
platform=manylinux_2_28_x86_64

# All versions share one build folder, so that only the module is compiled again for each.
build_wheel() {
  local python=$toolchain/python-$1/bin/python
  say "Building the wheel for Python $1"
  "$python" scripts/lib/notices.py "$toolchain" >"$work/THIRD-PARTY-NOTICES.txt"
  rm -f "$build/CMakeCache.txt"
  "$python" -m pip wheel . --quiet --disable-pip-version-check --no-build-isolation \
    --wheel-dir "$work/$1" -C build-dir="$build" \
    -C cmake.define.CMAKE_TOOLCHAIN_FILE="$root/packaging/portable/Toolchain.cmake" \
    -C cmake.define.HIVEKAD_WERROR="${HIVEKAD_WERROR:-OFF}" \
    -C cmake.define.HIVEKAD_NOTICES="$work/THIRD-PARTY-NOTICES.txt"
  # There is nothing to repair. This checks the symbols, and gives the wheel its tag.
  PATH=$toolchain/bin:$PATH auditwheel repair --plat $platform --only-plat --wheel-dir dist \
    "$work/$1"/*.whl 2>"$work/log" || die "$(cat "$work/log")"
}

build_tarball() {
  local name
  cmake --build "$build" --target hivekad_generated >"$work/log" || die "$(cat "$work/log")"
  name=hivekad-$("$build/bin/dhtnode" --version | cut -d' ' -f2)-linux-x86_64
  cmake --install "$build" --component programs --strip --prefix "$work/$name" >/dev/null
  cp "$work/THIRD-PARTY-NOTICES.txt" "$work/$name/share/doc/hivekad"
  tar --create --gzip --sort=name --owner=0 --group=0 --numeric-owner --file "dist/$name.tar.gz" \
    --directory "$work" "$name"
}

(($#)) || set -- 3.10 3.11 3.12
for version in "$@"; do
  [[ $version =~ ^3\.1[012]$ ]] || die "give 3.10, 3.11 or 3.12, not '$version'; the last serves later versions"
done
[[ $(uname -sm) == "Linux x86_64" ]] || die "this builds only on Linux for x86-64"
need_packages cmake ninja-build ccache libprotozero-dev
need_portable_toolchain
export HIVEKAD_TOOLCHAIN=$toolchain
CMAKE_BUILD_PARALLEL_LEVEL=$(getconf _NPROCESSORS_ONLN)
export CMAKE_BUILD_PARALLEL_LEVEL
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p dist
rm -f dist/hivekad-*
for version in "$@"; do
  need_interpreter "$version"
  build_wheel "$version"
done
build_tarball
du --apparent-size --block-size=KB dist/*
