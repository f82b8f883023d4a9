model_name_or_path: Qwen/Qwen2.5-7B
output_dir: runs/lora
stage: sft
do_train: true
finetuning_type: lora
lora_rank: 16
lora_target: all
dataset: alpaca_en_demo
template: qwen
cutoff_len: 2048
per_device_train_batch_size: 2
gradient_accumulation_steps: 4
num_train_epochs: 1
learning_rate: 0.0001
lr_scheduler_type: cosine
warmup_steps: 50
bf16: true
report_to: 'none'
# parameters: unknown (Qwen/Qwen2.5-7B is no folder here and is not in the Hugging Face cache; give its config.json by --config, or add --online)
# global_batch_size: unknown (the file does not say how many devices there are; give --devices N)
