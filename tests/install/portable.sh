#!/usr/bin/env bash
# Tries what scripts/wheel.sh left in dist/, in a root that has glibc 2.28, a shell and an
# interpreter, and no other library of the system.
set -euo pipefail
. "$(dirname "$0")/../../scripts/lib/peers.sh"
. "$root/scripts/lib/toolchains.sh"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
shopt -s failglob

# bare PREFIX COMMAND...    Runs it in that root, which also gets the software under PREFIX.
bare() {
  local glibc=$portable_toolchain/x86_64-conda-linux-gnu/sysroot/lib64
  bwrap --unshare-net --unshare-pid --die-with-parent --clearenv --proc /proc --dev /dev --tmpfs /tmp \
    --ro-bind "$glibc" /lib64 --ro-bind /bin/busybox /bin/sh --ro-bind "$1" "$1" \
    --ro-bind "$root/tests" /tests --ro-bind "$root/dist" /dist --bind "$work" "$work" \
    --chdir "$(mktemp -d -p "$work")" --setenv PYTHONPATH /tests/cli --setenv HOME /tmp \
    --setenv HIVEKAD_BIN "${programs:-}" "${@:2}"
}

# An interpreter from conda brings libraries of its own, which could hide a need of ours.
check_binaries() {
  local binary needs
  for binary in "$@"; do
    needs=$(readelf --dynamic "$binary" | grep -E 'NEEDED|RPATH|RUNPATH' |
      grep -Ev '\[(ld-linux-x86-64|lib(c|m|dl|rt|pthread|resolv))\.so\.[0-9]\]' || true)
    [[ -z $needs ]] || die "$binary needs more than glibc: $needs"
  done
}

check_notices() {
  local name
  for name in rocksdb openssl libsodium libboost-headers protozero nanobind; do
    grep -q "^$name" "$1" || die "$1 has no notice for $name"
  done
}

# install PREFIX NAME [OPTION OF VENV...]    pip picks the wheel that fits.
install() {
  bare "$1" "$1/bin/python" -m venv "${@:3}" "$work/$2"
  bare "$1" "$work/$2/bin/pip" install --quiet --no-index --find-links /dist hivekad
}

for file in "$root"/dist/*; do
  (($(stat --format=%s "$file") < 20000000)) || die "$file has 20 MB or more"
done

for version in 3.10 3.11 3.12 3.14; do
  say "-- Python $version"
  need_interpreter $version
  prefix=$portable_toolchain/python-$version
  install "$prefix" $version
  site=$work/$version/lib/python$version/site-packages
  check_binaries "$site"/hivekad/*.so "$work/$version"/bin/dht*
  check_notices "$site"/hivekad-*.dist-info/licenses/THIRD-PARTY-NOTICES.txt
  programs=$work/$version/bin bare "$prefix" "$work/$version/bin/python" -B /tests/python/installed_job.py
done

say "-- Beside torch"
install "$hivemind_env" torch --system-site-packages
for first in hivekad torch; do
  bare "$hivemind_env" "$work/torch/bin/python" -B /tests/python/beside_torch.py $first
done

say "-- The tarball"
tar --extract --file "$root"/dist/*.tar.gz --one-top-level=tree --strip-components=1
check_binaries tree/bin/*
check_notices tree/share/doc/hivekad/THIRD-PARTY-NOTICES.txt
programs=$work/tree/bin bare "$prefix" "$work/$version/bin/python" -B /tests/python/installed_job.py
HIVEKAD_BIN=tree/bin "$root/scripts/demo.sh" >demo.log || die "the demo failed: $(cat demo.log)"
PYTHONPATH=$root/tests/cli "$work/$version/bin/python" -B "$root/tests/install/move_folder.py" \
  "$work/tree/bin" "$root/build/release/bin"

say "-- The package's tests, on the stable ABI"
"$work/$version/bin/pip" install --quiet --disable-pip-version-check numpy pytest
PYTHONPATH=$root/tests/cli PYTHONDONTWRITEBYTECODE=1 HIVEKAD_BIN=$work/$version/bin \
  HIVEKAD_CALL_PEER=$root/build/release/tests/bin/call_peer \
  "$work/$version/bin/python" -m pytest --quiet -p no:cacheprovider "$root/tests/python"
