MODEL_ARGS:
  '--num-layers': 32
  '--hidden-size': 4096
  '--ffn-hidden-size': 14336
  '--num-attention-heads': 32
  '--group-query-attention': true
  '--num-query-groups': 8
  '--seq-length': 8192
  '--max-position-embeddings': 8192
  '--position-embedding-type': rope
  '--normalization': RMSNorm
  '--swiglu': true
  '--disable-bias-linear': true
  '--untie-embeddings-and-output-weights': true
  '--vocab-size': 128256
  '--tokenizer-type': NullTokenizer
  '--mock-data': true
  '--tensor-model-parallel-size': 2
  '--pipeline-model-parallel-size': 2
  '--sequence-parallel': true
  '--use-distributed-optimizer': true
  '--micro-batch-size': 1
  '--global-batch-size': 128
  '--train-iters': 1000
  '--lr': 0.0003
  '--lr-decay-style': cosine
  '--bf16': true
# parameters: 8030261248 (8.03B)
# global_batch_size: 128
# devices: unknown (the file does not say how many devices there are; give --devices N)
