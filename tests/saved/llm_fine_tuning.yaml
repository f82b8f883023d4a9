model:
  family: gpt_neox
  layers: 32
  hidden_size: 2560
  mlp_size: null
  mlp_gated: null
  mlp_bias: null
  sequence_length: 2048
  tie_embeddings: null
  precision: float16
  seed: 42
  embedding:
    vocab_size: 50280
    positions: null
    token_types: null
  attention:
    heads: 32
    kv_heads: null
    head_dim: null
    rotary_positional_embeddings_base: 10000
    rotary_dim: 20
    bias: null
    position_buckets: 32
  experts: null
  latent: null
  encoder: null
execution:
  micro_batch_size: 1
  data_parallel: 2
  tensor_parallel: 4
  attention_tensor_parallel: null
  pipeline_parallel: 1
  context_parallel: 1
  expert_parallel: 1
  device_iterations: 1
  io_tiles: 1
  available_memory_proportion: [0.28, 0.28, 0.28, 0.28]
  code_load: false
  first_stage_layers: null
  last_stage_layers: null
  virtual_stages: 1
  sequence_parallel: null
  expert_tensor_parallel: null
training:
  global_batch_size: null
  steps: 1
  zero_stage: 0
  recomputation: selective
  optimizer:
    name: muon
    learning_rate: 0.0003
    weight_decay: 0.01
    beta1: 0.9
    beta2: 0.999
    gradient_clipping: 1.0
    state_precision: int8
    master_weights: false
  lora:
    rank: 16
    targets: [all-linear]
    base_bits: 4
  offload: [optimizer]
  loss: fused
  fused_kernels: true
  reference_model: true
  fp8: true
  float32_gradients: true
# ipus: 8
# parameters: 2775086080 (2.78B)
# devices: 8
