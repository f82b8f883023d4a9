#!/usr/bin/env bash
# Starts a private Slurm of two nodes on loopback, and launches jobs on it with `runcard launch --slurm`.
# Needs root, torchrun and runcard on PATH, and Debian's slurmctld, slurmd, slurm-client and munge.
set -euo pipefail
home=$(mktemp -d)
chmod 755 "$home"
daemons=()
finish() {
  status=$?
  [ "$status" = 0 ] || tail -n 30 "$home"/*.log "$home"/work*/runs*/*/slurm-*.out || true
  for ((index = ${#daemons[@]} - 1; index >= 0; index--)); do
    kill "${daemons[index]}" 2>/dev/null && wait "${daemons[index]}" || true
  done
  rm -rf "$home"
  exit "$status"
}
trap finish EXIT

host=$(hostname -s)
export SLURM_CONF=$home/slurm.conf GLOO_SOCKET_IFNAME=lo
mkdir -p "$home/state" "$home"/spool/{"$host","$host-b"}
cat > "$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=$host(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmctldPort=16817
SlurmUser=root
AuthInfo=socket=$home/munge.socket
StateSaveLocation=$home/state
SlurmdSpoolDir=$home/spool/%n
SlurmctldPidFile=$home/slurmctld.pid
SlurmdPidFile=$home/slurmd.%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
NodeName=$host NodeAddr=127.0.0.1 Port=16818 CPUs=$(nproc)
NodeName=$host-b NodeAddr=127.0.0.1 Port=16819 CPUs=$(nproc)
PartitionName=main Nodes=$host,$host-b Default=YES State=UP
END

(umask 077 && head -c 128 /dev/urandom > "$home/munge.key")
munged --foreground --force --key-file="$home/munge.key" --socket="$home/munge.socket" \
  --pid-file="$home/munge.pid" --seed-file="$home/munge.seed" > "$home/munge.log" 2>&1 &
daemons+=($!)
for _ in $(seq 50); do [ -S "$home/munge.socket" ] && break; sleep 0.1; done
# The nodes meet at the first one's name, so that has to be one which leads to this machine.
for daemon in slurmctld "slurmd -N $host" "slurmd -N $host-b"; do
  $daemon -D > "$home/${daemon##* }.log" 2>&1 &
  daemons+=($!)
done
is_up() { [ "$(timeout 2 sinfo -h -o '%D %t' 2>/dev/null)" = "2 idle" ]; }
for _ in $(seq 15); do is_up && break; sleep 1; done
is_up

# Every name is awkward on purpose.
name="it's \"a\" \$(touch ran) #1"
mkdir "$home/work dir" && cd "$home/work dir"
cat > "my train.py" <<'END'
import json, os, sys
import torch.distributed as dist
from runcard import parse
from runcard.systems.llm import LLMConfig

config = parse(LLMConfig, sys.argv[2:])
dist.init_process_group("gloo")
seen = [None] * config.devices
dist.all_gather_object(seen, config)
assert seen == [config] * 4
dist.all_gather_object(seen, os.environ["SLURMD_NODENAME"])
assert len(set(seen)) == 2
if dist.get_rank() == 0:
    print("ranks agree", os.environ["SLURM_JOB_NAME"], sys.argv[1], sep="|")
dist.destroy_process_group()
END
timeout 300 runcard launch --config base.yaml --tensor_parallel 2 --slurm --no-gpus --partition main --time 5 --devices-per-node 2 \
  --job-name "$name" --output "runs 100%j $name" --sbatch=--wait --sbatch="--comment=$name" -- "my train.py" "$name \$\$"
grep -Fx "ranks agree|$name|$name \$\$" runs*/*/slurm-*.out
[ ! -e ran ]

# A sweep is one job array, and each of its jobs gets its own config.
cat > seeded.py <<'END'
from runcard import parse
from runcard.systems.llm import LLMConfig

print("seed", parse(LLMConfig).model.seed)
END
runcard sweep --data_parallel 1 --vary model.seed=1,2,3 --output grid
timeout 300 runcard launch --slurm grid --no-gpus --time 5 --output runs-array --sbatch=--wait --sbatch=--nodelist="$host" -- seeded.py
for task in 0 1 2; do grep -x "seed $((task + 1))" runs-array/*/slurm-*_$task.out; done

# A framework's own launcher is told each node's rank and where the first is.
mkdir bin && printf '#!/bin/sh\necho "node $NODE_RANK of $NNODES meets at $MASTER_ADDR"\n' > bin/llamafactory-cli && chmod +x bin/*
PATH="$PWD/bin:$PATH" timeout 300 runcard launch llamafactory.yaml --devices 2 --devices-per-node 1 --slurm --no-gpus \
  --time 5 --output runs-own --sbatch=--wait
for rank in 0 1; do grep -x "node $rank of 2 meets at $host" runs-own/*/slurm-*.out; done

# With --export=NONE the worker still gets what --setup sets. A signal reaches it through the script, srun and torchrun.
cat > signalled.py <<'END'
import os, signal, sys, time

signal.signal(signal.SIGUSR1, lambda *_: sys.exit(print("warned", os.environ["MINE"], flush=True)))
print("ready", flush=True)
time.sleep(120)
END
runcard launch --data_parallel 1 --slurm --no-gpus --job-name signalled --output runs-signalled --time 5 \
  --sbatch=--nodelist="$host" --sbatch=--export=NONE --sbatch=--signal=B:USR1@60 --setup "export MINE=yes PATH='$PATH' SLURM_CONF='$SLURM_CONF'" \
  -- signalled.py
logged() {
  for _ in $(seq 60); do grep -qsx "$1" runs-signalled/*/slurm-*.out && return; sleep 1; done
  return 1
}
logged ready
scancel --batch --signal=USR1 --name=signalled
logged "warned yes"
for _ in $(seq 60); do [ -z "$(squeue -h)" ] && break; sleep 1; done
echo "$(sbatch --version): the jobs ran."
