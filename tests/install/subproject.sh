#!/usr/bin/env bash
# Builds the library as a part of a user's project, by add_subdirectory and by FetchContent.
set -euo pipefail
. "$(dirname "$0")/consumer.sh"

# Beside the release build and with its flags, so that ccache has the objects already.
build=$root/build/subproject
export CCACHE_BASEDIR=$root CCACHE_NOHASHDIR=1
rm -rf "$build"
for way in add_subdirectory FetchContent; do
  build_consumer "$build" "$way" -DCMAKE_CXX_COMPILER_LAUNCHER=ccache \
    -DCMAKE_BUILD_TYPE=Release -DCMAKE_CXX_FLAGS_RELEASE="-O2 -DNDEBUG"
  expect "the list of our programs" "$(find "$build/_deps" -type f -executable)" ""
  expect "ctest's count" "$(ctest --test-dir "$build" --show-only | tail -n 1)" "Total Tests: 0"
  quietly cmake --install "$build" --prefix "$work/installed"
  [[ ! -e $work/installed ]] || die "the user's project installs files of ours"
done
