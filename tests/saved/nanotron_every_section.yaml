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
    is_qwen2_config: true
    rope_seq_len_interpolation_factor: null
    flex_attention_mask: null
    sliding_window_size: null
    no_rope_layer: null
    _fused_rotary_emb: true
    _fused_rms_norm: true
    _use_qkv_packed: true
    _use_doc_masking: false
    log_attn_probs: true
    ring_attn_heads_k_stride: null
    moe_config:
      num_experts: 8
      top_k: 2
      moe_intermediate_size: 1408
      shared_expert_intermediate_size: 5632
      router_aux_loss_coef: 0.01
      layers: [-1]
      enable_shared_expert: false
      token_dispatcher_type: alltoall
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
metrics_logging:
  log_level: 0
  log_detail_interval: 10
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
profiler:
  profiler_export_path: null
  wait: 1
  warmup: 1
  active: 1
  repeat: 1
  skip_first: 3
  record_shapes: false
  profile_memory: false
  with_stack: true
  export_chrome_trace: false
lighteval:
  slurm_script_dir: eval_results/launch-config
  logs_path: eval_results/logs
  local_checkpoint_dir: /scratch
  parallelism: null
  batch_size: null
  generation:
    sampler: greedy
    temperature: null
    top_k: null
    top_p: null
    n_samples: null
    eos: null
    seed: null
    use_cache: false
  tasks:
    tasks: x
    custom_tasks: null
    max_samples: null
    num_fewshot_seeds: null
    dataset_loading_processes: 8
    multichoice_continuations_start_space: null
    no_multichoice_continuations_start_space: null
  logging:
    local_output_path: null
    push_results_to_hub: null
    push_details_to_hub: null
    push_results_to_tensorboard: null
    hub_repo_results: null
    hub_repo_details: null
    hub_repo_tensorboard: null
    tensorboard_metric_prefix: null
  wandb: null
  slurm:
    gpus_per_node: 8
    partition: hopper-prod
    hf_cache: ~/.cache/huggingface
    cpus_per_task: 88
    qos: low
    time: '24:00:00'
    reservation: smollm
  s3_save_path: null
  upload_to_wandb: false
  wandb_project: null
  wandb_entity: null
  output_dir: null
  nanotron_path: ./
  eval_interval: null
  eval_interval_file: null
s3_upload:
  upload_s3_path: s3://bucket/run
  remove_after_upload: true
  s5cmd_numworkers: null
  s5cmd_concurrency: null
  s5cmd_path: null
# parameters: 1861675008 (1.86B)
# parameters_without_embeddings: 1730603008 (1.73B)
# global_batch_size: 32
# global_batch_size_in_tokens: 65536
# devices: 8
