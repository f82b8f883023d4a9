# A 2.8B GPT-NeoX on 8 devices. Every key is optional; `runcard --help` lists them all.
model:
  layers: 32
  hidden_size: 2560
  sequence_length: 2048
  precision: float16
  attention:
    heads: 32
    rotary_dim: 20
  embedding:
    vocab_size: 50280
  family: gpt_neox
execution:
  micro_batch_size: 1
  data_parallel: 2
  tensor_parallel: 4
