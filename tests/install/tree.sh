#!/usr/bin/env bash
# Installs a build outside the checkout, moves the tree, and uses it from there.
# Usage: tree.sh BUILD [--headers]    --headers also compiles each installed header alone
set -euo pipefail
. "$(dirname "$0")/consumer.sh"

tree="$work/moved tree"
for component in programs development; do
  quietly cmake --install "$1" --prefix "$work/first" --component "$component"
done
mv "$work/first" "$tree"

if grep -rIlF -e "$root/" -e "$work" "$tree"; then die "those files name where they were made"; fi
expect "the list of headers" "$(cd "$tree/include" && find . -type f | sort)" \
  "$(cd "$root" && find ./*/include ./*/*/include -path '*/include/hivekad/*' ! -path './build/*' \
    -type f -printf './%P\n' | sort)"
for program in dhtnode dhttool; do
  expect "the man page" "$(PATH=$tree/bin:$PATH MANPATH='' man -w "$program")" \
    "$tree/share/man/man1/$program.1"
done

export CMAKE_PREFIX_PATH=$tree
PKG_CONFIG_PATH=$(find "$tree" -name pkgconfig)
export PKG_CONFIG_PATH
use_installed "$tree"

# refused WHY [CMAKE OPTION...]
refused() {
  if configure_consumer "$work/found" find_package "${@:2}" >"$work/log" 2>&1; then
    die "find_package took it with: ${*:2}"
  fi
  tr -s ' \n' ' ' <"$work/log" | grep -F "$1" >/dev/null || die "expected '$1' in: $(<"$work/log")"
}
refused 'compatible with requested version "99"' -DRELEASE=99
refused "needs the development files of: librocksdb" -Dhivekad_DIR="$(dirname "$PKG_CONFIG_PATH")/cmake/hivekad" -DHIVEKAD_rocksdb_LIBRARY=OFF

if [[ ${2:-} == --headers ]]; then
  for header in "$tree"/include/hivekad/*; do
    c++ -std=c++20 -Wall -Wextra -Wpedantic -Werror -fsyntax-only -I "$tree/include" -x c++ - \
      <<<"#include <hivekad/${header##*/}>"
  done
  say "each header compiles alone"
fi
