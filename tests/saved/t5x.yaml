imports:
- from __gin__ import dynamic_registration
- from t5x import partitioning
- from t5x.examples.t5 import network
bindings:
  BATCH_SIZE: 32
  TASK_FEATURE_LENGTHS:
    inputs: 512
    targets: 128
  DROPOUT_RATE: 0.0
  network.Transformer.config: '@network.T5Config()'
  network.T5Config.emb_dim: 768
  network.T5Config.mlp_dim: 2048
  network.T5Config.num_heads: 12
  network.T5Config.head_dim: 64
  network.T5Config.num_encoder_layers: 12
  network.T5Config.num_decoder_layers: 12
  network.T5Config.vocab_size: 32128
  network.T5Config.mlp_activations: "('gelu', 'linear')"
  network.T5Config.dropout_rate: '%DROPOUT_RATE'
  network.T5Config.dtype: bfloat16
  partitioning.PjitPartitioner.num_partitions: 2
# parameters: 247577856 (248M)
# devices: 2
