# Private fine-tuning with Sarus LLM.
sample_type: instruct
foundation_model_name: llama3-8b
gradient_checkpointing: true
lora: null
dataset:
  train_dir: data/train
  train_tokenization_dir: tokens/train
deepspeed:
  physical_batch_size: 2
  gradient_accumulation_steps: 8
  dtype: bfloat16
  zero_stage: 3
trainer:
  epochs: 3
  eval_every_n_grad_steps: 50
  save_every_n_grad_steps: 200
  checkpoint_path: checkpoints
  learning_rate:
    value: 2.0e-05
quantization: {}
dp:
  is_dp: true
  noise_multiplier: 0.8
  l2_norm_clip: 1.0
