"""Megatron's rules about data, packed sequences and checkpoints."""

from __future__ import annotations

from ...rules.rule import from_source
from ...rules.vocabulary import excludes, needs
from .derived import CONTEXT, PIPELINE
from .rule_sources import ARGS_AND_CONFIG, MODEL_PARALLEL_CONFIG, TRANSFORMER_CONFIG, VALIDATE_ARGS

_SPLITS = "given(train_data_path) or given(valid_data_path) or given(test_data_path)"


DATA = [
    *from_source(
        VALIDATE_ARGS,
        {
            "mock-data-excludes-real-data": excludes("mock_data", f"given(data_path) or {_SPLITS} or fim_data"),
            "data-path-excludes-other-data-paths": excludes("given(data_path)", f"given(data_args_path) or {_SPLITS}"),
            "per-split-data-is-given-once": excludes("given(per_split_data_args_path)", _SPLITS),
            "fim-data-needs-rates": needs("fim_data", "fim_rate and fim_spm_rate"),
            "varlen-dataset-excludes-sft": excludes("use_varlen_dataset", "sft"),
            "sbhd-validation-excludes-packing-and-mock": excludes(
                "use_varlen_dataset and varlen_sbhd_validation", "sequence_packing_scheduler or mock_data"
            ),
            "packed-ranks-hold-the-sequence": needs(
                "packing == 'dp_balanced'", f"max_seqlen_per_dp_cp_rank * {CONTEXT} >= sample_length"
            ),
            "dynamic-cp-scheduler-needs-dynamic-cp": needs(
                "sequence_packing_scheduler == 'default_dynamic_cp'", "dynamic_context_parallel"
            ),
            "hybrid-context-parallel-excludes-cuda-graphs": needs(
                "hybrid_context_parallel and (since_0_20 or enable_cuda_graph)", "graphs == 'none'"
            ),
            "hybrid-context-parallel-requirements": needs(
                "hybrid_context_parallel", f"{PIPELINE} == 1 and calculate_per_token_loss"
            ),
        },
    ),
    *from_source(
        f"{VALIDATE_ARGS}; {MODEL_PARALLEL_CONFIG}",
        {
            "packing-requirements": needs(
                "packing", "calculate_per_token_loss and given(max_seqlen_per_dp_cp_rank)", releases="megatron 0.21.."
            )
        },
    ),
    *from_source(
        ARGS_AND_CONFIG,
        {
            "dynamic-context-parallel-conflicts": excludes(
                "dynamic_context_parallel",
                "use_megatron_fsdp or graphs != 'none' or dataloader_type not in (None, 'single') "
                "or given(moe_z_loss_coeff) or packing == 'dp_balanced'",
            )
        },
    ),
    *from_source(
        MODEL_PARALLEL_CONFIG,
        {
            "packed-alignment-needs-rank-length": needs(
                "given(pad_packed_seq_alignment)", "given(max_seqlen_per_dp_cp_rank)"
            )
        },
    ),
    *from_source(
        TRANSFORMER_CONFIG,
        {
            "thd-cuda-graphs-need-dp-balanced": needs(
                "given(cuda_graph_thd_max_packed_sequences)", "packing == 'dp_balanced'"
            )
        },
    ),
]
CHECKPOINTS = [
    *from_source(
        "megatron/training/arguments.py: parse_and_validate_args",
        {
            "use-checkpoint-args-needs-checkpoint": needs(
                "use_checkpoint_args", "given(load) or given(pretrained_checkpoint)"
            )
        },
    ),
    *from_source(
        "megatron/training/config/training_config.py: CheckpointConfig.validate",
        {
            "save-interval-divides-retain-interval": needs(
                "given(save_retain_interval)",
                "save_interval and save_retain_interval > 0 and save_retain_interval % save_interval == 0",
            ),
            "ckpt-convert-needs-load-and-save": needs(
                "given(ckpt_convert_format)", "given(ckpt_convert_save) and given(load)"
            ),
            "local-checkpoints-need-folder": needs(
                "non_persistent_ckpt_type == 'local'", "given(non_persistent_local_ckpt_dir)"
            ),
            "replication-requirements": needs(
                "replication", "given(replication_jump) and non_persistent_ckpt_type == 'local'"
            ),
            "verify-integrity-needs-torch-dist": needs("verify_integrity", "ckpt_format == 'torch_dist'"),
            "load-main-params-needs-no-load-optim": needs(
                "load_main_params_from_ckpt and not (since_0_21 and moe_use_upcycling)", "no_load_optim or skip_train"
            ),
            "stream-dequant-requirements": needs(
                "stream_ckpt_dequant", "(no_load_optim or skip_train) and not finetune"
            ),
        },
    ),
    *from_source(
        VALIDATE_ARGS,
        {
            "stream-dequant-excludes-delayed-scaling": excludes(
                "stream_ckpt_dequant and fp8_format", "fp8_recipe == 'delayed'"
            )
        },
    ),
    *from_source(
        "megatron/training/config/training_config.py: LoggerConfig.validate",
        {
            "log-interval-divides-memory-interval": needs(
                "given(log_memory_interval)", "log_memory_interval % log_interval == 0"
            )
        },
    ),
]
RULES = [*DATA, *CHECKPOINTS]
