"""What other tools, and habit, call the fields that every system has."""

from __future__ import annotations

_NAMES = {
    "tensor": "tp tp_size tensor_parallel tensor_parallel_size tensor_model_parallel_size",
    "data": "dp dp_size data_parallel data_parallel_size replicas",
    "pipeline": "pp pp_size pipeline_parallel pipeline_parallel_size pipeline_model_parallel_size",
    "context": "cp cp_size context_parallel context_parallel_size",
    "expert": "ep ep_size expert_parallel expert_parallel_size expert_model_parallel_size",
    "expert_tensor": "etp expert_tensor_parallel_size",
    "virtual": "vpp virtual_pipeline_model_parallel_size num_virtual_stages_per_pipeline_rank",
    "first_stage": "decoder_first_pipeline_num_layers num_layers_in_first_pipeline_stage",
    "last_stage": "decoder_last_pipeline_num_layers num_layers_in_last_pipeline_stage",
    "sequence_parallel": "sp",
    "rate": "lr learning_rate",
    "sequence": "seq_len seq_length seqlen max_seq_len max_seq_length sequence_len context_length",
    "layers": "layers num_layers n_layers n_layer num_hidden_layers depth",
    "hidden": "d_model n_embd dim hidden width",
    "heads": "heads num_heads n_heads n_head num_attention_heads",
    "kv_heads": "kv_heads num_kv_heads n_kv_heads num_key_value_heads num_query_groups",
    "mlp": "mlp_size intermediate_size ffn_hidden_size d_ff",
    "experts": "num_experts num_local_experts",
    "dtype": "dtype torch_dtype precision bf16 fp16",
    "micro_batch": "mbs per_device_train_batch_size",
    "global_batch": "gbs",
    "accumulation": "gradient_accumulation_steps grad_accum",
    "steps": "max_steps train_iters train_steps",
    "recomputation": "gradient_checkpointing activation_checkpointing",
    "clipping": "clip_grad max_grad_norm",
    "decay": "wd",
}


def other_names(**paths: str) -> dict[str, str]:
    """Each name for the fields that a system gives the paths of."""
    return {name: path for meaning, path in paths.items() for name in _NAMES[meaning].split()}
