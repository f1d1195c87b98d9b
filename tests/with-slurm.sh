#!/usr/bin/env bash
# Run a command beside a one-node Slurm of its own on 127.0.0.1, and stop that Slurm again.
# Needs root, and Debian's slurm-wlm and munge. It has no accounting, and so no sacct.
set -euo pipefail

for program in slurmctld slurmd munged mungekey; do
  command -v "$program" >/dev/null || { echo "$program is missing: apt-get install slurm-wlm munge" >&2; exit 2; }
done
home=$(mktemp -d)
chmod 755 "$home"
daemons=()
stop() {
  scancel --user="$(id -un)" 2>/dev/null || true
  for _ in $(seq 20); do [ -z "$(squeue --noheader 2>/dev/null)" ] && break; sleep 1; done
  kill "${daemons[@]}" 2>/dev/null || true
  wait
  rm -rf "$home"
}
export SLURM_CONF="$home/slurm.conf"
trap stop EXIT

free_port() { python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])'; }
host=$(hostname -s)
mkdir "$home/state" "$home/spool"
cat >"$SLURM_CONF" <<CONF
ClusterName=hiergen
SlurmctldHost=$host(127.0.0.1)
SlurmctldPort=$(free_port)
SlurmdPort=$(free_port)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket=$home/munge.socket
StateSaveLocation=$home/state
SlurmdSpoolDir=$home/spool
SlurmctldPidFile=$home/slurmctld.pid
SlurmdPidFile=$home/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
KillWait=2
MaxArraySize=3
ReturnToService=2
NodeName=$host NodeAddr=127.0.0.1 CPUs=2 RealMemory=8000
PartitionName=test Nodes=ALL Default=YES State=UP
PartitionName=hidden Nodes=ALL Hidden=YES State=UP
CONF

mungekey --create --keyfile="$home/munge.key"
munged --foreground --force --key-file="$home/munge.key" --socket="$home/munge.socket" \
  --pid-file="$home/munged.pid" --seed-file="$home/munged.seed" >"$home/munged.log" 2>&1 &
daemons+=($!)
until [ -S "$home/munge.socket" ]; do kill -0 $!; sleep 0.2; done
slurmctld -D >"$home/slurmctld.log" 2>&1 &
daemons+=($!)
slurmd -D >"$home/slurmd.log" 2>&1 &
daemons+=($!)
for _ in $(seq 30); do [ "$(sinfo --noheader --format=%t 2>/dev/null)" = idle ] && break; sleep 1; done
[ "$(sinfo --noheader --format=%t)" = idle ] || { tail "$home"/*.log >&2; exit 1; }

HIERGEN_TEST_SLURM=1 "$@"
