#!/bin/bash
# Usage: placeholder-image.sh IMAGE [ALIAS]
# Gives Docker the placeholders' image, which the ECS agent runs when it cannot pull one.
set -euo pipefail

image=${1:?usage: placeholder-image.sh IMAGE [ALIAS]}
alias=${2:-}

exists() {
  docker image inspect "$1" >/dev/null 2>&1
}

if ! exists "$image"; then
  folder=$(mktemp -d)
  trap 'rm -rf "$folder"' EXIT
  search=$(bash "${0%/*}/placeholder-layer.sh" "$folder/layer.tar")
  files=$(docker import - <"$folder/layer.tar")

  # A container's first process ignores SIGTERM unless it has a handler, and `sleep` has none.
  # Not every Docker lets an import set the stop signal, but each commits a container's settings.
  container=$(docker create --network none --stop-signal SIGKILL --user 65534:65534 \
    --env "LD_LIBRARY_PATH=$search" "$files" /sleep infinity)
  trap 'rm -rf "$folder"; docker rm "$container" >/dev/null' EXIT
  docker commit "$container" "$image"
fi

if [[ $alias ]] && ! exists "$alias"; then
  docker tag "$image" "$alias"
fi
