model: Qwen/Qwen2.5-7B
served-model-name: [assistant]
port: 8000
tensor-parallel-size: 2
gpu-memory-utilization: 0.9
max-model-len: 32000
max-num-seqs: 64
enable-prefix-caching: true
enable-auto-tool-choice: true
tool-call-parser: hermes
# parameters: unknown (Qwen/Qwen2.5-7B is no folder here and is not in the Hugging Face cache; give its config.json by --config, or add --online)
# global_batch_size: unknown (a server has no global batch)
# devices: 2
