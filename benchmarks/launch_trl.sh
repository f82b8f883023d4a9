#!/usr/bin/env bash
# Takes three real steps of TRL's SFT on two CPU processes, started by `runcard launch`.
# Needs runcard, PyTorch and trl on PATH. It downloads the model, or takes a folder as its argument.
set -euo pipefail
model=${1:-HuggingFaceTB/SmolLM2-135M-Instruct}
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"
mkdir sums
for n in $(seq 16); do echo "{\"text\": \"$n and $n make $((2 * n)).\"}"; done > sums/train.jsonl
cat > sft.yaml <<END
model_name_or_path: $model
dataset_name: sums
output_dir: out
max_length: 32
per_device_train_batch_size: 2
logging_steps: 1
save_strategy: "no"
use_cpu: true
bf16: false
report_to: none
END
GLOO_SOCKET_IFNAME=lo runcard launch sft.yaml --devices 2 --max_steps 3 > log 2>&1 || { grep -m 5 Error log; exit 1; }
grep -o "{.loss.[^}]*}" log
# Two processes of two samples each take a quarter of the 16 in a step.
grep -q "'epoch': '\?0.75" log && echo "three steps ran on two processes"
