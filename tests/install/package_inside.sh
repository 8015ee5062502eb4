#!/usr/bin/env bash
# The life of the packages, as root in the system that package.sh makes.
set -euo pipefail
unset TMPDIR
. "$(dirname "$0")/consumer.sh"

[[ $root == /check ]] || die "this installs and removes packages: run package.sh instead"
export DEBIAN_FRONTEND=noninteractive LC_ALL=C.UTF-8
config=/etc/hivekad/dhtnode.conf unit=/usr/lib/systemd/system/hivekad.service
apt_get() { quietly apt-get -y --no-install-recommends "$@"; }

# Runs the unit's own command as the unit's user, though on a free port, and leaves its $address.
start_service() {
  local user command
  user=$(sed -n 's/^User=//p' "$unit")
  read -ra command < <(sed -n 's/^ExecStart=//p' "$unit")
  exec {output}< <(exec setpriv --reuid "$user" --regid "$user" --clear-groups --pdeathsig TERM \
    "${command[@]}" --listen 127.0.0.1:0 2>"$work/service.log")
  service=$!
  read -r -t 60 -u "$output" address || die "the service did not start: $(<"$work/service.log")"
}

stop_service() {
  kill "$service"
  wait "$service"
}

# Nothing else is here yet, so this shows that the dependencies are complete.
apt_get install "$root"/hivekad_*.deb
expect "the package's release" "$(dpkg-query -W -f '${Version}' hivekad)" "$release"
start_service
identity=${address##*/}
quietly dhttool store greeting hello --ttl 1h --peer "$address"
stop_service
say "hivekad: the service's command runs, with only the package's dependencies"

echo "log-level = warning" >>"$config"
apt_get install --reinstall "$root"/hivekad_*.deb
grep -qx "log-level = warning" "$config" || die "an upgrade lost the operator's settings"

apt_get install dhtnode
[[ ! -e /usr/bin/dhttool ]] || die "OpenDHT's dhtnode was installed beside ours"
apt_get install "$root"/hivekad_*.deb
expect "the owner of dhtnode" "$(dpkg-query -S /usr/bin/dhtnode)" "hivekad: /usr/bin/dhtnode"
say "hivekad: apt swaps it with OpenDHT's dhtnode, either way"

apt_get purge hivekad
[[ ! -e $config ]] || die "a purge left $config"
apt_get install "$root"/hivekad_*.deb
start_service
expect "the identity" "${address##*/}" "$identity"
expect "the record" "$(dhttool get greeting --peer "$address")" hello
stop_service
say "hivekad: the identity and the records outlive an upgrade, a removal and a purge"

apt_get install "$root"/libhivekad-dev_*.deb g++ cmake ninja-build pkg-config
use_installed /usr
