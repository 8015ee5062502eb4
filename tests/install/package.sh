#!/usr/bin/env bash
# Makes the Debian packages of a build, and tries them in a new, minimal system that is then thrown
# away. Nothing is installed on this one. It needs root, or subordinate user ids.
# Usage: package.sh BUILD
set -euo pipefail
. "$(dirname "$0")/consumer.sh"

payload=$work/check
quietly cpack --config "$1/CPackConfig.cmake" -B "$work/packages"
# Debian's archive would want a licence and a changelog, which the project does not have.
lintian --fail-on error --suppress-tags no-copyright-file,no-changelog "$work"/packages/*.deb

mkdir "$payload"
cp "$work"/packages/*.deb "$payload"
(cd "$root" && cp -r --parents CMakeLists.txt scripts docs/examples tests/install "$payload")
chmod -R a+rX "$work"
# shellcheck disable=SC2016
mmdebstrap --variant=apt --format=null --dpkgopt=force-unsafe-io \
  --customize-hook="copy-in $payload /" \
  --customize-hook='chroot "$1" /check/tests/install/package_inside.sh' \
  "$(. /etc/os-release && echo "$VERSION_CODENAME")"
