general:
  project: openbmb
  run: MiniCPM-2B-dpo-bf16
  seed: 42
  step: 0
  consumed_train_samples: null
  benchmark_csv_path: null
  ignore_sanity_checks: true
parallelism:
  dp: 1
  pp: 1
  tp: 1
  pp_engine: '1f1b'
  tp_mode: REDUCE_SCATTER
  tp_linear_async_communication: true
  recompute_layer: false
  tp_recompute_allgather: true
  expert_parallel_size: 1
  context_parallel_size: 1
model:
  model_config:
    bos_token_id: 1
    eos_token_id: 2
    pad_token_id: null
    hidden_act: silu
    hidden_size: 2304
    intermediate_size: 5760
    num_hidden_layers: 40
    num_attention_heads: 36
    num_key_value_heads: 36
    vocab_size: 122753
    tie_word_embeddings: true
    max_position_embeddings: 2048
    initializer_range: 0.1
    pretraining_tp: 1
    rms_norm_eps: 1.0e-05
    rope_theta: 10000.0
    use_cache: true
    attn_pdrop: 0.0
    scale_emb: 12.0
    dim_model_base: 256
    scale_depth: 1.4
  init_method:
    std: 0.025
    scaling_method: NUM_LAYERS
  dtype: null
  make_vocab_size_divisible_by: 1
  ddp_bucket_cap_mb: 25
tokenizer:
  tokenizer_name_or_path: openbmb/MiniCPM-2B-dpo-bf16
  tokenizer_revision: null
  tokenizer_max_length: null
checkpoints: null
logging: null
metrics_logging: null
tokens: null
optimizer: null
data_stages: null
profiler: null
lighteval: null
s3_upload: null
# parameters: 2724880896 (2.72B)
# parameters_without_embeddings: 2442057984 (2.44B)
# devices: 1
