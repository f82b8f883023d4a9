"""Axolotl's rules about datasets, tokenizers and the length of sequences."""

from __future__ import annotations

from collections.abc import Iterator

from ...problems import Problem
from ...rules.checks import broken
from ...rules.rule import from_source
from ...rules.vocabulary import custom, excludes, for_each, needs, refused, requires
from ..tables.common_rules import within_learned_positions, within_trained_length
from ..tables.view import View
from .rule_terms import CONFIG, VALIDATION

_STREAMS = "streaming or pretraining_dataset"
_NOT_ITS_TOKENIZERS = "added_tokens_overrides or special_tokens or tokens or chat_template or processor_kwargs"


def _not_sharegpt(view: View) -> Iterator[Problem]:
    """Refuse the removed prompt strategies. A user's own strategy may have the word later in its name."""
    kind = view.value("each.type")
    if isinstance(kind.value, str) and kind.value.startswith("sharegpt"):
        yield broken(f"{kind}: write type: chat_template", kind)


RULES = [
    *from_source(
        f"{VALIDATION}: check_dataset_or_pretraining_dataset",
        {"needs-a-dataset": requires("given(datasets) or given(pretraining_dataset)")},
    ),
    *from_source(
        f"{VALIDATION}: deprecate_sharegpt_datasets",
        {
            "sharegpt-type-removed": for_each(
                "datasets", custom("not-supported", "No `type` starts with `sharegpt`.", _not_sharegpt, "each.type")
            )
        },
    ),
    *from_source(
        "axolotl/utils/schemas/datasets.py: SFTDataset.check_chat_template_config",
        {
            "dataset-jinja-needs-template": for_each(
                "datasets", needs("each.chat_template == 'jinja'", "each.chat_template_jinja")
            )
        },
    ),
    *from_source(
        f"{VALIDATION}: check_chat_template_config",
        {"jinja-needs-template": needs("chat_template == 'jinja'", "chat_template_jinja")},
    ),
    *from_source(
        f"{VALIDATION}: check_push_ds_auth",
        {"push-dataset-needs-auth-token": needs("push_dataset_to_hub", "hf_use_auth_token")},
    ),
    *from_source(
        f"{VALIDATION}: check_val_w_test_datasets",
        {"test-datasets-exclude-val-set-size": excludes("test_datasets", "val_set_size")},
    ),
    *from_source(
        f"{VALIDATION}: check_streaming_w_val_set_size and check_pretraining_w_val_set_size",
        {"streaming-excludes-val-set-size": excludes(_STREAMS, "val_set_size", "give test_datasets")},
    ),
    *from_source(
        f"{VALIDATION}: check_streaming_w_max_steps and check_pretraining_w_max_steps",
        {"streaming-needs-max-steps": needs(_STREAMS, "max_steps")},
    ),
    *from_source(
        f"{VALIDATION}: check_streaming_w_multiple_datasets",
        {"streamed-packing-needs-one-dataset": excludes("streaming and sample_packing", "len(datasets) > 1")},
    ),
    *from_source(
        f"{VALIDATION}: pretrain_with_tps",
        {"pretraining-excludes-tokens-per-second": excludes("pretraining_dataset", "include_tokens_per_second")},
    ),
    *from_source(
        f"{CONFIG}: check_deduplication_with_streaming and check_deduplication_with_skip_prepare",
        {
            "deduplication-needs-prepared-dataset": excludes(
                "dataset_exact_deduplication", f"{_STREAMS} or skip_prepare_dataset"
            )
        },
    ),
    *from_source(
        f"{VALIDATION}: check_eval_packing",
        {
            "eval-table-excludes-eval-packing": needs(
                "sample_packing and eval_table_size", "eval_sample_packing == False"
            )
        },
    ),
    *from_source(
        f"{VALIDATION}: check_causal_lm_evals",
        {"causal-lm-eval-excludes-eval-packing": excludes("do_causal_lm_eval", "eval_sample_packing")},
    ),
    *from_source(
        f"{VALIDATION}: check_mistral_common_incompatible_options",
        {"mistral-common-excludes-overrides": excludes("tokenizer_use_mistral_common", _NOT_ITS_TOKENIZERS)},
    ),
    *from_source(
        "axolotl/utils/schemas/model.py: ModelInputConfig.reject_reserved_processor_kwargs",
        {
            "reserved-processor-kwargs": refused(
                "given(processor_kwargs.revision) or given(processor_kwargs.trust_remote_code)",
                "set it at the top level",
            )
        },
    ),
    *from_source(
        f"{VALIDATION}: check_multipack_buffer_size",
        {
            "one-multipack-buffer-size": excludes(
                "pretrain_multipack_buffer_size", "given(streaming_multipack_buffer_size)"
            )
        },
    ),
    *from_source(
        f"{CONFIG}: check_label_balanced_packing",
        {
            "balance-labels-conflicts": excludes(
                "balance_labels",
                f"(not sample_packing and ({_STREAMS} or group_by_length)) or sample_packing_sequentially "
                "or curriculum_sampling or diffusion_lm or rl or reward_model or process_reward_model "
                "or accelerator_config.split_batches",
            ),
            "label-balance-window-needs-balancing": needs(
                "label_balance_window_optim_steps > 1", "balance_labels and not streaming and not pretraining_dataset"
            ),
        },
    ),
    *from_source(
        "runcard: a table of learned positions has no row for a longer sequence",
        {
            "sequence-len-within-learned-positions": within_learned_positions(
                "sequence_len", "not overrides_of_model_config"
            )
        },
    ),
    *from_source(
        "axolotl/loaders/model.py: ModelLoader._adjust_model_config",
        {"sequence-len-within-trained-length": within_trained_length("sequence_len", "not overrides_of_model_config")},
    ),
]
