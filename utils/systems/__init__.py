"""The bundled systems. Each is imported only when a config needs it."""

from __future__ import annotations

import importlib
from collections.abc import Iterable

from ..problems import closest
from ..sources.nodes import Table

# A system's name, its module and its class.
SYSTEMS = {
    "llm": ("llm", "LLMConfig"),
    "nanotron": ("nanotron", "Config"),
    "t5x": ("t5x", "T5XConfig"),
    "ktransformers": ("ktransformers", "KTransformersConfig"),
    "sarus-finetune": ("sarus", "FinetuningConfig"),
    "sarus-dpo": ("sarus", "DPOConfig"),
    "sarus-sample": ("sarus", "SamplingConfig"),
}

_SARUS = "sample_type foundation_model_name lora"
_SARUS_TRAINING = f"{_SARUS} gradient_checkpointing deepspeed deepspeed.zero_stage trainer dataset.train_dir"
# Keys that speak for a system. They stand here so that telling it imports none of them.
_SIGNS = {
    "llm": "execution training model.layers model.hidden_size model.attention model.embedding model.family "
    "model.precision model.sequence_length",
    "nanotron": "general general.project parallelism parallelism.dp parallelism.tp parallelism.pp model.model_config "
    "model.init_method tokens tokens.micro_batch_size data_stages checkpoints.checkpoints_path "
    "optimizer.optimizer_factory optimizer.learning_rate_scheduler "
    "tokenizer.tokenizer_name_or_path lighteval s3_upload",
    "t5x": "imports bindings",
    "ktransformers": "model.model_path model.gguf_path model.optimize_rule_path model.quant parallel parallel.pp "
    "parallel.tp attn attn.page_size sample sample.temperature",
    "sarus-dpo": f"{_SARUS_TRAINING} beta_dpo",
    "sarus-finetune": f"{_SARUS_TRAINING} quantization dp dp.is_dp",
    "sarus-sample": f"{_SARUS} quantization sampler sampler.batch_size saving_dir dataset.data_dir",
}


def system_class(name: str) -> type:
    module, cls = SYSTEMS[name]
    found: type = getattr(importlib.import_module(f".{module}", __name__), cls)
    return found


def recognise(layers: Iterable[Table]) -> str:
    """The system that files are written for. It is `llm` unless another has more signs, and at least two."""
    keys = set()
    for layer in layers:
        for key, node in layer.entries.items():
            keys |= {key.partition(".")[0], ".".join(key.split(".")[:2])}
            if isinstance(node, Table):
                keys |= {f"{key}.{inner.partition('.')[0]}" for inner in node.entries}
    scores = {name: len(keys.intersection(signs.split())) for name, signs in _SIGNS.items()}
    scores["llm"] = max(scores["llm"], 1)
    scores["t5x"] *= 2 if "bindings" in keys else 1
    best = max(scores, key=scores.__getitem__)
    if best == "sarus-dpo" and scores[best] == scores["sarus-finetune"] and not closest("beta_dpo", keys):
        return "sarus-finetune"
    return best
