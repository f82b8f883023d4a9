"""Megatron's rules about precision, the optimizer and its schedule, sharding, data and checkpoints."""

from __future__ import annotations

from collections.abc import Iterator

from ...problems import Problem, Severity, amended
from ...rules.checks import broken
from ...rules.vocabulary import custom, excludes, ignored, needs, refused, requires
from ...sources.nodes import Unknown
from ..tables.common_rules import large_rate
from ..tables.view import View
from .derived import CONTEXT, PIPELINE, TENSOR

_SPLITS = "given(train_data_path) or given(valid_data_path) or given(test_data_path)"
_SHARDS = "use_distributed_optimizer or fsdp"
_TRAINS = "not skip_train"


def _has_its_connections(view: View) -> Iterator[Problem]:
    """The variable may also come from the user's shell or a container, so its absence is only a warning."""
    start, name = view.context.job, "CUDA_DEVICE_MAX_CONNECTIONS"
    if start is None or start.is_guess or isinstance(start.environment.get(name), Unknown):
        return
    is_one = name in start.environment and start.environment[name].text == "1"
    splits = [size for size in map(view.own, (TENSOR, CONTEXT)) if size.value > 1]
    if view["fsdp"] and is_one:
        fsdp = view.value("fsdp")
        yield broken(f"{fsdp} cannot be combined with {name}=1 ({start.environment[name].origin})", fsdp)
    elif splits and not is_one and not view["fsdp"] and not view["overlap_moe_expert_parallel_comm"]:
        yield amended(
            broken(f"{splits[0]} needs export {name}=1 on GPUs before Blackwell", splits[0]), severity=Severity.WARNING
        )


PRECISION = [
    excludes("fp16", "bf16"),
    needs("fp16_lm_cross_entropy", "fp16"),
    needs("fp32_residual_connection", "fp16 or bf16"),
    excludes("fp8_format", "fp4_format"),
    needs("fp8_param_gather", "fp8_format"),
    needs("fp4_param_gather", "fp4_format"),
    needs("fp8_param_gather or fp4_param_gather", _SHARDS),
    excludes("first_last_layers_bf16 and fp8_format", "fp8_recipe == 'delayed'"),
    needs("fp8_format and fp8_recipe == 'custom'", "fp8_quantizer_factory"),
    needs("fp4_format and fp4_recipe == 'custom'", "fp4_quantizer_factory"),
    needs("fp8_output_proj and not fp4_format", "fp8_format and fp8_recipe == 'mxfp8'"),
    needs(
        "cross_entropy_mxfp8_grad",
        "fp8_output_proj and cross_entropy_loss_fusion and cross_entropy_fusion_impl == 'te'",
    ),
    ignored("fp8_recipe fp8_amax_history_len fp8_amax_compute_algo", unless="fp8_format"),
    needs("accumulate_allreduce_grads_in_fp32 and bf16", "main_grads_dtype == 'fp32'"),
    refused(
        "cross_entropy_loss_fusion and cross_entropy_fusion_impl == 'te'",
        "Megatron has disabled it as unstable; use native",
        releases="megatron ..0.19",
    ),
    excludes("deterministic_mode", "cross_entropy_loss_fusion or tp_comm_overlap or dynamic_context_parallel"),
]
OPTIMIZER = [
    large_rate("lr"),
    refused("given(warmup)", "write --lr-warmup-fraction"),
    needs("given(min_lr)", "min_lr <= lr"),
    excludes(f"train_iters and {_TRAINS}", "given(train_samples) or given(lr_decay_samples) or lr_warmup_samples"),
    excludes(f"train_samples and {_TRAINS}", "given(lr_decay_iters) or lr_warmup_iters"),
    excludes(
        f"given(lr_warmup_fraction) and {_TRAINS}",
        "(train_iters and lr_warmup_iters) or (train_samples and lr_warmup_samples)",
    ),
    needs("weight_decay_incr_style != 'constant'", "given(start_weight_decay) and given(end_weight_decay)"),
    needs(
        "main_grads_dtype != 'fp32' or main_params_dtype != 'fp32' or exp_avg_dtype != 'fp32' "
        "or exp_avg_sq_dtype != 'fp32' or optimizer_cpu_offload",
        "use_precision_aware_optimizer",
    ),
    needs("use_precision_aware_optimizer", "optimizer == 'adam'"),
    needs("overlap_param_gather", f"overlap_grad_reduce and ({_SHARDS} or optimizer == 'dist_muon')"),
    needs(
        "overlap_param_gather_with_optimizer_step",
        "overlap_param_gather and virtual_stages > 1 and ckpt_format == 'torch'",
    ),
    excludes("given(save) and given(save_params_interval)", "overlap_param_gather"),
    excludes("optimizer not in ('adam', 'sgd')", "use_torch_fsdp2"),
    needs("qk_clip", "qk_clip_alpha > 0 and qk_clip_alpha < 1 and qk_clip_threshold > 0"),
    excludes("freeze_base_model_for_mtp", "freeze_all_layers"),
    requires("seed > 0", code="out-of-bounds", when="given(seed)"),
]
SHARDING = [
    custom(
        "needs-setting",
        "A script exports the connections that its layout needs.",
        _has_its_connections,
        f"{TENSOR} {CONTEXT} use_megatron_fsdp use_torch_fsdp2",
    ),
    needs(
        "use_torch_fsdp2",
        f"{PIPELINE} == 1 and expert_model_parallel_size == 1 and no_gradient_accumulation_fusion and "
        "untie_embeddings_and_output_weights and ckpt_format in ('torch_dist', 'torch_dcp')",
    ),
    excludes("use_torch_fsdp2", "fp16 or use_distributed_optimizer or use_megatron_fsdp"),
    needs("use_megatron_fsdp", "ckpt_format == 'fsdp_dtensor'"),
    needs("ckpt_format == 'fsdp_dtensor'", "use_megatron_fsdp"),
    needs("ckpt_format == 'torch_dcp'", f"use_torch_fsdp2 and {TENSOR} == 1"),
    excludes("use_megatron_fsdp and megatron_fsdp_version == 2", "use_distributed_optimizer"),
    needs(
        "use_megatron_fsdp and optimizer not in ('adam', 'sgd')", "megatron_fsdp_version == 2 and optimizer == 'muon'"
    ),
    excludes(
        "use_megatron_fsdp and data_parallel_sharding_strategy == 'optim_grads_params'",
        "given(check_weight_hash_across_dp_replicas_interval)",
    ),
    needs("fsdp_manual_registration", "use_megatron_fsdp and use_nccl_ub"),
    excludes("disable_gloo_process_groups and use_distributed_optimizer", "ckpt_format == 'torch'"),
]
DATA = [
    excludes("mock_data", f"given(data_path) or {_SPLITS} or fim_data"),
    excludes("given(data_path)", f"given(data_args_path) or {_SPLITS}"),
    excludes("given(per_split_data_args_path)", _SPLITS),
    needs("fim_data", "fim_rate and fim_spm_rate"),
    excludes("use_varlen_dataset", "sft"),
    excludes("use_varlen_dataset and varlen_sbhd_validation", "sequence_packing_scheduler or mock_data"),
    needs("packing", "calculate_per_token_loss and given(max_seqlen_per_dp_cp_rank)", releases="megatron 0.21.."),
    needs("packing == 'dp_balanced'", f"max_seqlen_per_dp_cp_rank * {CONTEXT} >= sequence"),
    needs("sequence_packing_scheduler == 'default_dynamic_cp'", "dynamic_context_parallel"),
    excludes(
        "dynamic_context_parallel",
        "use_megatron_fsdp or graphs != 'none' or dataloader_type not in (None, 'single') "
        "or given(moe_z_loss_coeff) or packing == 'dp_balanced'",
    ),
    needs("hybrid_context_parallel", f"{PIPELINE} == 1 and calculate_per_token_loss and graphs == 'none'"),
    needs("given(pad_packed_seq_alignment)", "given(max_seqlen_per_dp_cp_rank)"),
    needs("given(cuda_graph_thd_max_packed_sequences)", "packing == 'dp_balanced'"),
]
CHECKPOINTS = [
    needs("use_checkpoint_args", "given(load) or given(pretrained_checkpoint)"),
    needs(
        "given(save_retain_interval)",
        "save_interval and save_retain_interval > 0 and save_retain_interval % save_interval == 0",
    ),
    needs("given(ckpt_convert_format)", "given(ckpt_convert_save) and given(load)"),
    needs("non_persistent_ckpt_type == 'local'", "given(non_persistent_local_ckpt_dir)"),
    needs("replication", "given(replication_jump) and non_persistent_ckpt_type == 'local'"),
    needs("verify_integrity", "ckpt_format == 'torch_dist'"),
    needs("load_main_params_from_ckpt", "no_load_optim or skip_train"),
    needs("stream_ckpt_dequant", "(no_load_optim or skip_train) and not finetune"),
    excludes("stream_ckpt_dequant and fp8_format", "fp8_recipe == 'delayed'"),
    needs("given(log_memory_interval)", "log_memory_interval % log_interval == 0"),
]
RULES = [*PRECISION, *OPTIMIZER, *SHARDING, *DATA, *CHECKPOINTS]
