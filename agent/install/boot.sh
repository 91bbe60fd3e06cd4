#!/bin/bash
# Run by ecs-hpc-boot.service on every boot, with boot.env as its environment. Its last act lets ECS start.
# give-up.sh quotes the current step and the last line printed, so a failure prints its reason last.
# The script works without the lines that end in "# spare", which user data leaves out when it is nearly full.
set -eu

root=${ECS_HPC_ROOT:-}
run=$root/run/ecs-hpc
home=$root/opt/ecs-hpc
agent=$home/current/install/launch.sh

step() {
  echo "$1" >"$run/boot-step"
  TZ=UTC printf "%(%FT%TZ)T $1\n"
}

fail() {
  echo "$1"
  exit 1
}

fetch() {
  bash "$home/fetch-agent.sh" "$AGENT_SOURCE" "$AGENT_SHA256" "$AWS_REGION" "$home/versions"
}

# For the timeline: a step that began with this script has ended.
ended() { echo "$(</proc/uptime) $1" >>"$run/boot-times"; } # spare

mkdir -p "$run"
rm -f "$run/boot-failed"
rm -f "$run"/{boot-times,agent-answered} # spare
ended '' # spare

step 'checking user data'
# cloud-init's result covers every part of the user data, but only until the next boot.
ok=$root/var/lib/ecs-hpc/user-data-ok
grep -qs scripts.user "$root/run/cloud-init/result.json" && rm -f "$ok"
[[ -e $ok ]] || fail 'user data failed on the first boot; see /var/log/cloud-init-output.log'

# The first try runs beside dnf. It is silent, so that the log's last line is always that of the current step.
[[ -x $agent ]] || exec 3< <(fetch 2>/dev/null && ended 'downloading the agent') # spare

# startupTimeout ends these loops. The SSM agent often holds the RPM lock at this point, to update itself.
step 'installing nodejs24'
node=${ECS_HPC_NODE:-/usr/bin/node-24}
until "$node" --version 2>/dev/null; do
  dnf install -qy --setopt=install_weak_deps=False nodejs24 && "$node" --version && break
  sleep 3
done
ended 'installing nodejs24' # spare

# An upgraded node keeps its version: the role can no longer read the archive that it was born with.
if [[ ! -x $agent ]]; then
  step 'downloading the agent'
  read -r build <&3 || { # spare
    until build=$(fetch); do
      sleep 3
    done
    ended 'downloading the agent' # spare
  } # spare
  ln -sfn "versions/$build" "$home/next"
  mv -T "$home/next" "$home/current"
fi

step 'preparing the node'
# The agent then starts its daemon beside its other steps. That of an earlier release leaves it to the lines below.
export ECS_HPC_START_AGENT=1 # spare
"$agent" boot

step 'starting the agent'
if [[ ! -e $run/agent-answered ]]; then # spare
  systemctl start ecs-hpc-agent
  until [[ -S $run/agent.sock ]] && "$agent" status >/dev/null; do
    systemctl -q is-failed ecs-hpc-agent && fail "$(<"$run/agent-failure")"
    sleep 0.2
  done
fi # spare

step 'letting ECS start'
: >"$run/gate-open"
