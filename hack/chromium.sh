#!/usr/bin/env bash
# Sees to it that the browser tests have a Chromium. It cannot be unpacked into the cache as other programs are.
set -euo pipefail

for name in chromium chromium-browser google-chrome; do
	command -v "$name" >/dev/null && exit
done
if [[ $EUID -ne 0 ]] || ! command -v apt-get >/dev/null; then
	echo "The browser tests need Chromium on PATH. On Debian: sudo apt-get install chromium" >&2
	exit 1
fi
apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends chromium fonts-inter
