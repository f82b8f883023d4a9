sample_type: instruct
foundation_model_name: llama3-8b
lora: null
gradient_checkpointing: true
dataset:
  train_dir: data/train
  train_tokenization_dir: tokens/train
  test_dir: null
  test_tokenization_dir: null
deepspeed:
  gradient_accumulation_steps: 8
  physical_batch_size: 2
  dtype: bfloat16
  zero_stage: 3
trainer:
  epochs: 3
  eval_every_n_grad_steps: 50
  checkpoint_path: checkpoints
  save_every_n_grad_steps: 200
  learning_rate:
    value: 2.0e-05
    lr_schedule: false
    num_warmup_steps: 0
    num_cycles: 0.5
  triton_kernel: false
local_rank: -1
quantization: {}
dp:
  is_dp: true
  noise_multiplier: 0.8
  l2_norm_clip: 1.0
# parameters: 8030261248 (8.03B)
# global_batch_size: 16
# devices: 1
