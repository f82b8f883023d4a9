# Pretraining a 1.1B model of Llama's shape with nanotron, on 8 devices.
general:
  project: pretraining
  run: llama_%date_%jobid
parallelism:
  dp: 4
  pp: 1
  tp: 2
  pp_engine: 1f1b
  tp_mode: REDUCE_SCATTER
model:
  init_method:
    std: 0.02
  model_config:
    is_qwen2_config: true  # Without attention_bias, this is a Llama.
    hidden_size: 2048
    intermediate_size: 5632
    num_hidden_layers: 22
    num_attention_heads: 32
    num_key_value_heads: 4
    vocab_size: 32000
tokenizer:
  tokenizer_name_or_path: TinyLlama/TinyLlama_v1.1
checkpoints:
  checkpoints_path: checkpoints
  checkpoint_interval: 1000
logging:
  log_level: info
tokens:
  sequence_length: 2048
  train_steps: 10000
  micro_batch_size: 4
  batch_accumulation_per_replica: 2
optimizer:
  optimizer_factory:
    name: adamW
    adam_beta1: 0.9
    adam_beta2: 0.95
    adam_eps: 1.0e-08
    torch_adam_is_fused: true
  zero_stage: 0
  weight_decay: 0.1
  clip_grad: 1.0
  accumulate_grad_in_fp32: true
  learning_rate_scheduler:
    learning_rate: 0.0004
    lr_warmup_steps: 500
    lr_warmup_style: linear
    lr_decay_style: cosine
    min_decay_lr: 4.0e-05
data_stages:
- name: web
  start_training_step: 1
  data:
    dataset: null  # Random tokens. For your own, give it a dataset_folder.
    seed: 42
