"""LLaMA-Factory's dataclasses. What they inherit from Trainer is in the table of transformers."""

import dataclasses
import importlib.util
from typing import Any

from .describe import Tables, one_of
from .stand_ins import stand_in_for

# These are split at commas if they are text, and otherwise taken as they are.
LISTS = (
    "dataset eval_dataset freeze_trainable_modules freeze_extra_modules lora_target oft_target additional_target "
    "galore_target apollo_target"
)
STAND_INS = "torchaudio torchvision av librosa gradio"
TYPES = {
    LISTS: "+ list[str]",
    "interleave_probs": "+ list[float]",
    "ref_model_quantization_bit reward_model_quantization_bit": "{4, 8} | None",
    "enable_thinking": "+ None",
    "cutoff_len lora_rank": "int(ge=1)",
    "master_port": "+ int",
}


def _second_parser(found: Tables) -> None:
    """The classes that USE_V1=1 reads a file with."""
    if importlib.util.find_spec("llamafactory.v1") is None:
        return
    from llamafactory.v1.config import arg_parser

    group = found.new("V1", "refuses")
    for name in ("ModelArguments", "DataArguments", "TrainingArguments", "SampleArguments"):
        group.rows |= found.of_class(getattr(arg_parser, name), name=f"V1{name}").rows
        del found.groups[f"V1{name}"]
    group.rows["output_dir"].default = "?"  # It has a random part.


def tables() -> Tables:
    import transformers.trainer

    stand_in_for(STAND_INS)
    from llamafactory import hparams
    from llamafactory.data.template import TEMPLATES

    found = Tables("arguments", "llamafactory")
    root = found.new("Root", "refuses")
    for name in ("ModelArguments", "DataArguments", "FinetuningArguments", "GeneratingArguments"):
        root.rows |= found.of_class(getattr(hparams, name)).rows
        del found.groups[name]
    root.retype(TYPES | {"template": f"{one_of(TEMPLATES)} | str | None"})
    inherited: dict[str, Any] = {
        field.name: field for field in dataclasses.fields(transformers.Seq2SeqTrainingArguments)
    }
    training = found.of_class(hparams.TrainingArguments)
    for field in dataclasses.fields(hparams.TrainingArguments):
        if inherited.get(field.name) is field:
            training.rows.pop(field.name, None)
    training.retype(TYPES)
    found.of_class(hparams.EvaluationArguments)
    _second_parser(found)
    return found
