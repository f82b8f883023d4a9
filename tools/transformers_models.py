"""What transformers, 4 or 5, makes of a config.json: the file as it saves it, its parameters and its cache."""

import json
import tempfile
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers.models.auto import modeling_auto

Config = dict[str, Any]
BATCH, SEQUENCE = 2, 150
# Whole models come first.
USUAL_HEADS = ["IMAGE_TEXT_TO_TEXT", "SEQ_TO_SEQ_CAUSAL_LM", "CAUSAL_LM", "MASKED_LM"]


def class_name(model_type: str, head: str) -> str | None:
    mapping = f"MODEL_FOR_{head}_MAPPING_NAMES" if head else "MODEL_MAPPING_NAMES"
    return getattr(modeling_auto, mapping).get(model_type)


def usual_class(model_type: str) -> str | None:
    """BERT's known figure is that of the bare encoder."""
    if model_type == "bert":
        return "BertModel"
    return next((name for head in USUAL_HEADS if (name := class_name(model_type, head))), None)


def read(config: Config) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "config.json").write_text(json.dumps(config))
        return transformers.AutoConfig.from_pretrained(folder)


def saved(config: Config) -> Config:
    """The file as transformers writes it."""
    return json.loads(read(config).to_json_string())


def built(config: Config, **options: Any) -> Any:
    name = config.get("architectures", [None])[0] or usual_class(config["model_type"])
    cls, found = getattr(transformers, name), read(config)
    if type(found.get_text_config()) is cls.config_class:
        found = found.get_text_config()
    if getattr(found, "scale_decoder_outputs", True) is False:  # A T5 is untied as its checkpoint is loaded.
        model = cls._from_config(found, **options)
        if hasattr(model, "lm_head"):
            model.lm_head.weight = torch.nn.Parameter(model.lm_head.weight.clone())
        return model
    return cls._from_config(found, **options)


def parameters(config: Config) -> int:
    with torch.device("meta"):
        return sum(weight.numel() for weight in built(config).parameters())


def held_bytes(held: Any) -> int:
    """Of the tensors anywhere inside a cache. Its counters and token numbers are left out."""
    if isinstance(held, torch.Tensor):
        return held.numel() * held.element_size() if held.is_floating_point() else 0
    if isinstance(held, dict):
        return sum(map(held_bytes, held.values()))
    if isinstance(held, (list, tuple)):
        return sum(map(held_bytes, held))
    return held_bytes(vars(held)) if "Cache" in str(type(held).__mro__) and hasattr(held, "__dict__") else 0


def cache_bytes(config: Config) -> int:
    """What a model holds after it has read a batch in bfloat16."""
    model = built(config, dtype=torch.bfloat16).eval()
    tokens = torch.randint(2, 90, (BATCH, SEQUENCE))
    inputs = {"decoder_input_ids": tokens} if model.config.is_encoder_decoder else {}
    with torch.no_grad():
        output = model(input_ids=tokens, use_cache=True, **inputs)
    return held_bytes(output.get("past_key_values") or output.get("cache_params"))
