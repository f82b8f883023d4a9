# MiniCPM-2B in nanotron's format, on one device. It has no training sections, as for converting or evaluating weights.
general:
  project: openbmb
  run: MiniCPM-2B-dpo-bf16
  seed: 42
  step: 0
parallelism:
  dp: 1
  pp: 1
  tp: 1
  pp_engine: 1f1b
  tp_mode: REDUCE_SCATTER
  tp_linear_async_communication: true
model:
  init_method:
    std: 0.025
  model_config:
    hidden_size: 2304
    intermediate_size: 5760
    num_hidden_layers: 40
    num_attention_heads: 36
    num_key_value_heads: 36
    vocab_size: 122753
    tie_word_embeddings: true
    scale_emb: 12
    dim_model_base: 256
    scale_depth: 1.4
tokenizer:
  tokenizer_name_or_path: openbmb/MiniCPM-2B-dpo-bf16
