# Direct preference optimisation with Sarus LLM.
sample_type: preference
foundation_model_name: phi_3_mini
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
beta_dpo: 0.1
