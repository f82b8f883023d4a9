# A 7.6B Qwen2 on 2 devices, in the format of KTransformers' LLMConfig class.
model:
  model_path: example-model
  gguf_path: weights/qwen2-7b-gguf
  optimize_rule_path: rules/qwen2.yaml
  n_layers: 28
  quant:
    algorithm: marlin
    group_size: 64
    num_bits: 4
parallel:
  pp: 1
  tp: 2
  disable_custom_all_reduce: false
attn:
  page_size: 256
  block_num: 128
  max_batch_token: 256
  max_batch_size: 32
sample:
  temperature: 0.6
