model_name_or_path: Qwen/Qwen2.5-7B
dataset_name: trl-lib/Capybara
output_dir: runs/sft
max_length: 2048
packing: true
per_device_train_batch_size: 2
gradient_accumulation_steps: 8
num_train_epochs: 1
learning_rate: 2.0e-05
lr_scheduler_type: cosine
warmup_steps: 100
bf16: true
logging_steps: 10
save_strategy: steps
save_steps: 500
report_to: 'none'
fsdp: true
fsdp_config:
  version: 2
  activation_checkpointing: true
  cpu_ram_efficient_loading: true
# parameters: unknown (Qwen/Qwen2.5-7B is no folder here and is not in the Hugging Face cache; give its config.json by --config, or add --online)
# global_batch_size: unknown (the file does not say how many devices there are; give --devices N)
