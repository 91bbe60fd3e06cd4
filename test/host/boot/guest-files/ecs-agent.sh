#!/bin/bash
# Stands in for the ECS agent: hands the test what the real one registers with, and stays up.
set -euo pipefail

if [[ ${1:-} == pre-start ]]; then
  exit 0
fi

jq -n --rawfile config /etc/ecs/ecs.config \
  --argjson memoryKiB "$(awk '/^MemTotal/ { print $2 }' /proc/meminfo)" \
  --argjson cpus "$(getconf _NPROCESSORS_ONLN)" '$ARGS.named' |
  curl -fsS --data-binary @- "$TEST_URL/register"
exec sleep infinity
