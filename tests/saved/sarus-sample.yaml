sample_type: instruct
foundation_model_name: open_mistral_7b
lora: null
quantization: {}
checkpoint_path: checkpoints/last
dataset:
  data_dir: data/prompts
  tokenization_dir: tokens/prompts
sampler:
  batch_size: 8
  max_length: 1024
  temperature: 0.7
  top_k: 50
saving_dir: samples
triton_kernel: false
# parameters: 7248023552 (7.25B)
# devices: 1
