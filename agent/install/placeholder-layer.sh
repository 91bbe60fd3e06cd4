#!/bin/bash
# Usage: placeholder-layer.sh ARCHIVE
# Packs this host's own `sleep` and its libraries, as the one layer of the placeholders' image.
# Prints the libraries' search path, since the image has no ld.so.cache.
set -euo pipefail

archive=${1:?usage: placeholder-layer.sh ARCHIVE}
root=$(mktemp -d "$archive.XXXXXX")
trap 'rm -rf "$root"' EXIT

copy() {
  install -D -m 755 "$1" "$root${2:-$1}"
}

program=$(type -P sleep)
# With coreutils-single, `sleep` is a script for one binary, which also acts on the name that it is run by.
if [[ $(head -c 2 "$program") == '#!' ]]; then
  program=$(sed -n '1s/^#! *\([^ ]*\).*/\1/p' "$program")
fi
copy "$program" /sleep

# ldd fails on a static binary, which needs nothing more.
search=
while read -r library; do
  copy "$library"
  search+=${search:+:}${library%/*}
done < <(ldd "$program" | grep -o '/[^ ]*')
chmod 755 "$root"

# The same files give the same digest, so a pull can go on across a restart of the agent.
tar -C "$root" --sort=name --mtime=@0 --owner=0 --group=0 --numeric-owner -cf "$archive" .
echo "$search"
