"""The flags of Megatron-LM's pretraining scripts."""
