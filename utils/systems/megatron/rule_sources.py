"""The places in Megatron that many rules follow.

A source is as in the newest release that has the rule. Older releases made more of their checks in `validate_args`.
"""

VALIDATE_ARGS = "megatron/training/arguments.py: validate_args"
TRANSFORMER_CONFIG = "megatron/core/transformer/transformer_config.py: TransformerConfig.__post_init__"
MODEL_PARALLEL_CONFIG = "megatron/core/model_parallel_config.py: ModelParallelConfig.__post_init__"
MLA_CONFIG = "megatron/core/transformer/transformer_config.py: MLATransformerConfig.__post_init__"
CONFIG_FROM_ARGS = "megatron/training/argument_utils.py: core_transformer_config_from_args"
ARGS_AND_CONFIG = f"{VALIDATE_ARGS}; {TRANSFORMER_CONFIG}"  # Each of the two checks a part of the rule.
