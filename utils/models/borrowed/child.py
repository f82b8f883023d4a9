"""The program of the child process. It counts a config.json from its input, and writes answer.json in its folder.

runcard never imports this file. The model is built on the meta device, so it takes no memory, and from transformers'
own code alone.
"""

from __future__ import annotations

import json
import os
import sys
import threading
from typing import Any

import torch
import transformers

_SECONDS_TO_BUILD = 120
_LANGUAGE_ENDINGS = ("ForCausalLM", "LMHeadModel", "ForConditionalGeneration", "ForMaskedLM")
# The first that has a class for the model's type is taken, so that the model is as whole as it can be.
_KINDS = ("IMAGE_TEXT_TO_TEXT", "SEQ_TO_SEQ_CAUSAL_LM", "SPEECH_SEQ_2_SEQ", "CAUSAL_LM", "MASKED_LM")


def _model_class(config: Any) -> Any:
    name = next(iter(config.architectures or ()), "")
    named = getattr(transformers, name, None)
    if isinstance(named, type) and issubclass(named, transformers.PreTrainedModel):
        return named
    if name and not name.endswith(_LANGUAGE_ENDINGS):
        raise LookupError(f"it has no class {name}")
    for mapping in [*(f"MODEL_FOR_{kind}_MAPPING" for kind in _KINDS), "MODEL_MAPPING"]:
        classes = getattr(transformers, mapping, {})
        if type(config) in classes:
            found = classes[type(config)]
            return found[0] if isinstance(found, tuple) else found
    raise LookupError("it has no model of this type")


def _config(file: dict[str, Any]) -> Any:
    if file["model_type"] not in transformers.CONFIG_MAPPING:
        raise LookupError("it has no model of this type, and remote code is never run")
    with open("config.json", "w", encoding="utf-8") as written:
        json.dump(file, written)
    config = transformers.AutoConfig.from_pretrained(".", trust_remote_code=False)
    text = config.get_text_config()
    has_text_section = any(isinstance(file.get(name), dict) for name, part in vars(config).items() if part is text)
    for name in ("num_hidden_layers", "hidden_size"):
        if text is not config and not has_text_section and name in file and getattr(text, name, None) != file[name]:
            raise LookupError(f"it would take its own default for {name}, which it looks for in a section")
    return config


def _count(file: dict[str, Any]) -> tuple[int, str]:
    config = _config(file)
    cls, text = _model_class(config), config.get_text_config()
    if type(text) is cls.config_class:  # The language model without its towers.
        config = text
    with torch.device("meta"):
        model = cls._from_config(config)
    return sum(weight.numel() for weight in model.parameters()), cls.__name__


def _counted(question: dict[str, Any]) -> dict[str, object]:
    """`without` has, for each size that a later layer changed, the file without that change."""
    parameters, name = _count(question["file"])
    for key, file in question["without"].items():
        if _count(file)[0] == parameters:
            raise LookupError(f"its {name} takes no notice of {key}")
    return {"parameters": parameters, "class": name}


def _answer(answer: dict[str, object]) -> None:
    with open("answer.json", "w", encoding="utf-8") as file:
        json.dump({"version": transformers.__version__, **answer}, file)
    os._exit(0)  # Nothing is left to clean up, and PyTorch takes long over that.


def _give_up() -> None:
    _answer({"error": f"building it took over {_SECONDS_TO_BUILD} s"})


if __name__ == "__main__":
    limit = threading.Timer(_SECONDS_TO_BUILD, _give_up)
    limit.daemon = True
    limit.start()
    try:
        _answer(_counted(json.load(sys.stdin)))
    except Exception as error:  # A model's constructor may raise anything.
        _answer({"error": " ".join(str(error).split()) or type(error).__name__})
