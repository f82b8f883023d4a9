# A chat server on two GPUs: vllm serve --config vllm.yaml
model: Qwen/Qwen2.5-7B
served-model-name: assistant
port: 8000

tensor-parallel-size: 2
gpu-memory-utilization: 0.9
max-model-len: 32k
max-num-seqs: 64
enable-prefix-caching: true

enable-auto-tool-choice: true
tool-call-parser: hermes
