# shellcheck shell=bash
# Shared by the checks here: a scratch folder, and a user's project in it.
. "$(dirname "${BASH_SOURCE[0]}")/../../scripts/lib/common.sh"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp -r "$root/tests/install/consumer" "$work"
cp "$root/docs/examples/embed.cpp" "$work/consumer"
release=$(sed -n 's/^project(hivekad VERSION \([0-9.]*\).*/\1/p' "$root/CMakeLists.txt")

# Shows a command's output only if it fails.
quietly() {
  "$@" >"$work/log" 2>&1 || {
    cat "$work/log" >&2
    die "this failed: $*"
  }
}

# expect WHAT FOUND WANTED
expect() { [[ $2 == "$3" ]] || die "$1 is '$2', not '$3'"; }

run_example() {
  expect "the output of $1" "$("$1")" "'worker-1' is at ('step', 120)
'worker-2' is at ('step', 120)"
}

# configure_consumer BUILD WAY [CMAKE OPTION...]
# No user of the library should need what only the programs and the tests do.
configure_consumer() {
  cmake -S "$work/consumer" -B "$1" -G Ninja -DWAY="$2" -DCHECKOUT="$root" -DRELEASE="$release" \
    -DCMAKE_DISABLE_FIND_PACKAGE_{spdlog,GTest,benchmark,Python3}=ON "${@:3}"
}

# build_consumer BUILD WAY [CMAKE OPTION...]
build_consumer() {
  quietly configure_consumer "$@"
  quietly cmake --build "$1" --parallel "$(getconf _NPROCESSORS_ONLN)"
  run_example "$1/program"
  say "$2: the example builds and runs"
}

# All that an installed hivekad must do. CMake and pkg-config must be able to find it.
# use_installed PREFIX
use_installed() {
  local program flags
  for program in dhtnode dhttool; do
    expect "the release" "$("$1/bin/$program" --version)" "$program $release"
  done
  HIVEKAD_BIN=$1/bin quietly "$root/scripts/demo.sh"
  say "the demo runs on the programs in $1/bin"

  build_consumer "$work/found" find_package
  grep -qx "hivekad_DIR:PATH=$1/.*" "$work/found/CMakeCache.txt" || die "CMake found another hivekad"

  expect "pkg-config's release" "$(pkg-config --modversion hivekad)" "$release"
  # Without -r, so that pkg-config's backslashes keep a path with spaces in one piece.
  # shellcheck disable=SC2162
  read -a flags < <(pkg-config --cflags --libs hivekad)
  quietly c++ -std=c++20 "$work/consumer/embed.cpp" "${flags[@]}" -o "$work/by-pkg-config"
  run_example "$work/by-pkg-config"
  say "pkg-config: the example builds and runs"
}
