base_model: Qwen/Qwen2.5-7B
output_dir: runs/qlora
datasets:
- path: trl-lib/Capybara
  type: chat_template
val_set_size: 0.05
sequence_len: 4096
sample_packing: true
adapter: qlora
load_in_4bit: true
lora_r: 16
lora_alpha: 32
lora_target_linear: true
micro_batch_size: 2
gradient_accumulation_steps: 4
num_epochs: 1
optimizer: adamw_torch_fused
learning_rate: 0.0002
lr_scheduler: cosine
warmup_ratio: 0.05
bf16: true
gradient_checkpointing: true
attn_implementation: flash_attention_2
plugins: [axolotl.integrations.liger.LigerPlugin]
liger_rms_norm: true
# parameters: unknown (Qwen/Qwen2.5-7B is no folder here and is not in the Hugging Face cache; give its config.json by --config, or add --online)
# global_batch_size: unknown (the file does not say how many devices there are; give --devices N)
