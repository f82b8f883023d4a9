"""The flags of Megatron's `pretrain_gpt.py`, from its built parser, since most of them are generated."""

import argparse
import enum
import typing

import typing_extensions

from .describe import Row, Tables, default_text, either, one_of

# What it divides by or counts with, whether or not its validator says so.
POSITIVE = (
    "tensor_model_parallel_size pipeline_model_parallel_size context_parallel_size expert_model_parallel_size "
    "expert_tensor_parallel_size micro_batch_size global_batch_size eval_micro_batch_size num_layers hidden_size "
    "num_attention_heads num_layers_per_virtual_pipeline_stage num_virtual_stages_per_pipeline_rank "
    "decoder_first_pipeline_num_layers decoder_last_pipeline_num_layers num_dataset_builder_threads "
    "moe_shared_expert_intermediate_size moe_latent_size tensor_parallel_num_weight_shards "
    "tensor_parallel_num_sequence_shards expert_tensor_parallel_num_weight_shards gdp_num_householder"
)
# pretrain_gpt.py adds these where NVIDIA's ModelOpt is installed. Their module is not in the wheel.
MODELOPT_SWITCHES = (
    "export_legacy_megatron export_te_mcore_model export_default_te_spec export_force_local_attention "
    "export_qk_l2_norm export_moe_apply_probs_on_input export_offline_model modelopt_enabled enable_gpt_oss "
    "freeze_base_for_mtp"
)
MODELOPT_TEXTS = (
    "export_model_type export_kv_cache_quant export_real_quant_cfg export_quant_cfg export_kd_cfg qad_train_target "
    "export_kd_teacher_load export_kd_teacher_model_config export_kd_teacher_ckpt_format finetune_hf_dataset "
    "finetune_data_split"
)


def pretrain_parser() -> argparse.ArgumentParser:
    typing.override = typing_extensions.override  # type: ignore[attr-defined]  # It is new in Python 3.12.
    from megatron.training.arguments import add_megatron_arguments

    parser: argparse.ArgumentParser = add_megatron_arguments(argparse.ArgumentParser(allow_abbrev=False))
    return parser


def _word_of(value: object) -> object:
    return value.name if isinstance(value, enum.Enum) else value


def _row_of(action: argparse.Action) -> Row:
    if action.nargs == 0:  # The row says whether the flag is there, whatever that then sets.
        return Row("bool", "False")
    if action.choices:
        type_ = one_of(_word_of(choice) for choice in action.choices if choice is not None)
    else:
        type_ = {"int": "int", "float": "float"}.get(getattr(action.type, "__name__", ""), "str")
    default = _word_of(action.default)
    if action.nargs not in (None, "?"):
        type_ = f"list[{type_}]"
        default = default if default is None or isinstance(default, list) else [default]
    return Row(either(type_, "None" if default is None else ""), default_text(default))


def tables() -> Tables:
    found = Tables("flags", "megatron")
    root = found.new("Root", "refuses")
    for action in pretrain_parser()._actions[1:]:
        options = [option[2:] for option in action.option_strings]
        names = list(dict.fromkeys(option.replace("-", "_") for option in options))
        if isinstance(action, argparse.BooleanOptionalAction):  # Half of its names are negations.
            root.rows |= {name: _row_of(action) for name in names}
            continue
        root.rows[names[0]] = _row_of(action)
        root.rows[names[0]].others = " ".join([*names[1:], *(option for option in options if "_" in option)])
    for name in root.rows.keys() & POSITIVE.split():
        root.rows[name].type = root.rows[name].type.replace("int", "int(ge=1)")
    for name in MODELOPT_SWITCHES.split():
        root.rows.setdefault(name, Row("bool", "False"))
    for name in MODELOPT_TEXTS.split():
        root.rows.setdefault(name, Row("str | None", "None"))
    root.rows.setdefault("finetune_data_files", Row("list[str] | None", "None"))
    return found
