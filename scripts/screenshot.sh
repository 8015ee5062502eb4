#!/usr/bin/env bash
# Makes docs/status-page.png again, from a local swarm under load. It takes three minutes.
set -euo pipefail
. "$(dirname "$0")/lib/peers.sh"
cd "$root"

need_packages "${build_packages[@]}" "${test_packages[@]}" pngquant
need_browser
build release dhtnode dhttool
on_loopback_only "$browser_env/bin/python" -B tests/cli/screenshot.py docs/status-page.png
pngquant --force --strip --nofs --ext .png 128 docs/status-page.png
