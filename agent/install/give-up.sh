#!/bin/bash
# Usage: give-up.sh [CAUSE], with boot.env as the environment.
# Reports a boot that failed or ran out of time, and has the instance replaced or kept.
# It must work without Node and on a full disk, and no failure may end it early: hence no `set -e`.

root=${ECS_HPC_ROOT:-}
run=$root/run/ecs-hpc
log=$root/var/log/ecs-hpc/boot.log

call() {
  timeout 40 aws --cli-connect-timeout 5 "$@"
}

how="passed startupTimeout (${STARTUP_TIMEOUT})"
if [[ $(systemctl show -P Result ecs-hpc-boot) == exit-code ]]; then
  how=failed
fi
if [[ -e $run/boot-step ]]; then
  # The daemon renames the log once it has shipped it.
  [[ -e $log ]] || log+=.shipped
  step="$(<"$run/boot-step"): $(tail -n 1 "$log" | tail -c 2000)"
elif [[ $(systemctl is-active cloud-final) == activating ]]; then
  step='running user data'
  rm -f "$root/var/lib/ecs-hpc/user-data-ok"
else
  step='waiting for Docker and the network'
fi

# The boot may finish just as time runs out. Once it is stopped, the gate tells which came first.
systemctl stop ecs-hpc-boot
[[ -e $run/gate-open ]] && exit
cause="Start-up ${1:-$how while $step}"
mkdir -p "$run"
echo "$cause" | tee "$run/boot-failed"
systemctl stop ecs-hpc-agent

id=$(<"$root/var/lib/cloud/data/instance-id")
stream=(--log-group-name="$LOG_GROUP" --log-stream-name="$id")
call logs create-log-stream "${stream[@]}"
# Even escaped at six bytes for one, this fits in one argument.
call logs put-log-events "${stream[@]}" --log-events "$(
  tail -qc 8000 "$log" "$run/agent-failure" 2>/dev/null |
    jq -acRs --arg cause "$cause" '[., $cause | select(. != "") | {timestamp: (now * 1000 | floor), message: .}]'
)"

[[ $ON_STARTUP_FAILURE == keep ]] && exit
# Tasks mean that ECS got past the gate. This script cannot drain them, so the node stays.
[[ $(timeout 20 docker ps -qf label=com.amazonaws.ecs.task-arn) ]] && exit
for pause in 0 5 15; do
  sleep $pause
  call autoscaling terminate-instance-in-auto-scaling-group --instance-id "$id" \
    --no-should-decrement-desired-capacity && exit
done
# A stopped instance is not billed, and Auto Scaling replaces it as unhealthy.
systemctl poweroff
