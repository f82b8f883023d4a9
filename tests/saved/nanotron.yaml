general:
  project: pretraining
  run: llama_%date_%jobid
  seed: null
  step: null
  consumed_train_samples: null
  benchmark_csv_path: null
  ignore_sanity_checks: true
parallelism:
  dp: 4
  pp: 1
  tp: 2
  pp_engine: '1f1b'
  tp_mode: REDUCE_SCATTER
  tp_linear_async_communication: null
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
    hidden_size: 2048
    intermediate_size: 5632
    num_hidden_layers: 22
    num_attention_heads: 32
    num_key_value_heads: 4
    vocab_size: 32000
    tie_word_embeddings: false
    max_position_embeddings: 2048
    initializer_range: 0.02
    pretraining_tp: 1
    rms_norm_eps: 1.0e-06
    rope_theta: 10000.0
    use_cache: true
    attention_bias: false
    rope_scaling: null
    rope_interleaved: false
    _attn_implementation: flash_attention_2
    z_loss_enabled: false
    z_loss_coefficient: 0.0001
    is_llama_config: true
  init_method:
    std: 0.02
    scaling_method: NUM_LAYERS
  dtype: null
  make_vocab_size_divisible_by: 1
  ddp_bucket_cap_mb: 25
tokenizer:
  tokenizer_name_or_path: TinyLlama/TinyLlama_v1.1
  tokenizer_revision: null
  tokenizer_max_length: null
checkpoints:
  checkpoints_path: checkpoints
  checkpoint_interval: 1000
  save_initial_state: false
  save_final_state: true
  resume_checkpoint_path: null
  load_lr_scheduler: true
  load_optimizer: true
  checkpoints_path_is_shared_file_system: false
logging:
  log_level: info
  log_level_replica: null
  iteration_step_info_interval: 1
metrics_logging: null
tokens:
  sequence_length: 2048
  train_steps: 10000
  micro_batch_size: 4
  batch_accumulation_per_replica: 2
  val_check_interval: -1
  limit_val_batches: 0
  limit_test_batches: 0
optimizer:
  optimizer_factory:
    adam_eps: 1.0e-08
    adam_beta1: 0.9
    adam_beta2: 0.95
    torch_adam_is_fused: true
    name: adamW
  zero_stage: 1
  weight_decay: 0.1
  clip_grad: 1.0
  accumulate_grad_in_fp32: true
  learning_rate_scheduler:
    learning_rate: 0.0004
    lr_warmup_steps: 500
    lr_warmup_style: linear
    lr_decay_style: cosine
    lr_decay_steps: null
    lr_decay_starting_step: null
    min_decay_lr: 4.0e-05
  weight_decay_exclude_named_params: null
data_stages:
- name: web
  start_training_step: 1
  data:
    dataset:
      hf_dataset_or_datasets: HuggingFaceFW/fineweb-edu
      hf_dataset_splits: null
      hf_dataset_config_name: null
      dataset_processing_num_proc_per_process: 1
      dataset_overwrite_cache: false
      text_column_name: null
    seed: 42
    num_loading_workers: 1
  sequence_length: null
profiler: null
lighteval: null
s3_upload: null
# parameters: 1100048384 (1.1B)
# parameters_without_embeddings: 968976384 (969M)
# global_batch_size: 32
# global_batch_size_in_tokens: 65536
# devices: 8
