"""The rules of the classes that LLaMA-Factory reads to train, to serve and to evaluate alike."""

from __future__ import annotations

from ...rules.rule import from_source
from ...rules.vocabulary import among_choices, excludes, ignored, needs, refused, requires

QUANTIZED = "given(quantization_bit)"
VALIDATES = "val_size > 0.000001"
_LORA = "finetuning_type == 'lora'"
_ONE_FOR_EACH = "there must be one probability for each dataset"

RULES = [
    *from_source(
        "llamafactory/hparams/model_args.py: BaseModelArguments.__post_init__",
        {"needs-a-model": requires("model_name_or_path")},
    ),
    *from_source(
        "llamafactory/data/template.py: get_template_and_fix_tokenizer",
        {"unknown-template": among_choices("template", users_add=True)},
    ),
    *from_source(
        "llamafactory/hparams/data_args.py: DataArguments.__post_init__",
        {
            "val-size-needs-dataset": needs(VALIDATES, "dataset"),
            "val-size-excludes-eval-dataset": excludes(VALIDATES, "eval_dataset"),
            "interleave-probs-exclude-concat": excludes("given(interleave_probs)", "mix_strategy == 'concat'"),
            "interleave-probs-match-datasets": refused(
                "given(interleave_probs) and dataset and probabilities != datasets", _ONE_FOR_EACH, "needs-setting"
            ),
            "interleave-probs-match-eval-datasets": refused(
                "given(interleave_probs) and eval_dataset and probabilities != evaluation_datasets",
                _ONE_FOR_EACH,
                "needs-setting",
            ),
            "streaming-needs-whole-val-size": needs(f"streaming and {VALIDATES}", "val_size >= 1"),
            "streaming-excludes-max-samples": excludes("streaming", "given(max_samples)"),
            "mask-history-excludes-train-on-prompt": excludes("mask_history", "train_on_prompt"),
        },
    ),
    *from_source(
        "llamafactory/hparams/model_args.py: ProcessorArguments.__post_init__",
        {
            "image-pixel-bounds-in-order": requires(
                "image_max_pixels >= image_min_pixels", when="given(image_max_pixels) or given(image_min_pixels)"
            ),
            "video-pixel-bounds-in-order": requires(
                "video_max_pixels >= video_min_pixels", when="given(video_max_pixels) or given(video_min_pixels)"
            ),
        },
    ),
    *from_source(
        "llamafactory/hparams/model_args.py: ExportArguments.__post_init__",
        {"export-quantization-needs-dataset": needs("given(export_quantization_bit)", "export_quantization_dataset")},
    ),
    *from_source(
        "llamafactory/hparams/finetuning_args.py: FinetuningArguments.__post_init__",
        {
            "ppo-needs-reward-model": needs("stage == 'ppo'", "reward_model"),
            "lora-reward-model-needs-lora": needs("stage == 'ppo' and reward_model_type == 'lora'", _LORA),
            "label-smoothing-needs-sigmoid-loss": needs(
                "stage == 'dpo' and dpo_label_smoothing > 0.000001", "pref_loss == 'sigmoid'"
            ),
            "llama-pro-excludes-full-tuning": excludes("use_llama_pro", "finetuning_type == 'full'"),
            "galore-apollo-badam-exclude-lora": excludes("use_galore or use_apollo or use_badam", _LORA),
            "galore-excludes-apollo-and-badam": excludes("use_galore", "use_apollo or use_badam"),
            "apollo-excludes-badam": excludes("use_apollo", "use_badam"),
            "pissa-excludes-reference-model": excludes(
                "pissa_init", "stage in ('ppo', 'kto') or (stage == 'dpo' and pref_loss not in ('orpo', 'simpo'))"
            ),
            "lora-variants-need-lora": needs("given(loraplus_lr_ratio) or use_rslora or use_dora or pissa_init", _LORA),
        },
    ),
    *from_source(
        "llamafactory/hparams/parser.py: _verify_model_args",
        {
            "adapter-needs-lora": needs("adapter_name_or_path", _LORA),
            "quantization-needs-lora-or-oft": needs(QUANTIZED, "finetuning_type in ('lora', 'oft')"),
            "quantization-conflicts": excludes(
                QUANTIZED, "pissa_init or resize_vocab or (adapter_name_or_path and create_new_adapter) or adapters > 1"
            ),
        },
    ),
    *from_source(
        "llamafactory/model/model_utils/quantization.py: configure_quantization",
        {
            "bnb-needs-4-or-8-bits": needs(
                f"{QUANTIZED} and quantization_method in ('bnb', 'bitsandbytes')", "quantization_bit in (4, 8)"
            ),
            "quantization-keys-ignored": ignored(
                "quantization_type double_quantization",
                unless="quantization_bit or ref_model_quantization_bit or reward_model_quantization_bit",
            ),
        },
    ),
    *from_source(
        "llamafactory/model/adapter.py: _setup_lora_tuning",
        {
            "lora-keys-ignored": ignored("lora_rank lora_alpha lora_dropout create_new_adapter", unless=_LORA),
            "lora-target-ignored": ignored("lora_target", unless="finetuning_type in ('lora', 'oft')"),
        },
    ),
    *from_source(
        "llamafactory/model/adapter.py: _setup_freeze_tuning",
        {
            "freeze-modules-ignored": ignored(
                "freeze_trainable_modules freeze_extra_modules", unless="finetuning_type == 'freeze'"
            ),
            "freeze-layers-ignored": ignored(
                "freeze_trainable_layers", unless="finetuning_type == 'freeze' or use_llama_pro"
            ),
        },
    ),
    *from_source(
        "llamafactory/train/trainer_utils.py: create_custom_optimizer",
        {
            "galore-keys-ignored": ignored(
                "galore_target galore_rank galore_scale galore_layerwise", unless="use_galore"
            ),
            "apollo-keys-ignored": ignored(
                "apollo_target apollo_rank apollo_scale apollo_layerwise", unless="use_apollo"
            ),
            "badam-keys-ignored": ignored("badam_mode badam_switch_mode badam_switch_interval", unless="use_badam"),
        },
    ),
    *from_source(
        "llamafactory/train/dpo/trainer.py: CustomDPOTrainer.__init__",
        {
            "preference-keys-ignored": ignored(
                "pref_beta pref_loss pref_ftx simpo_gamma", unless="stage in ('dpo', 'kto')"
            )
        },
    ),
]
