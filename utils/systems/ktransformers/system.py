"""KTransformers' rules, which are vLLM's, and its job."""

from __future__ import annotations

from collections.abc import Iterator

from ...planning.job import Job, Layout
from ...problems import ConfigError, Problem
from ...rules.checks import HeadSplit, at_most, broken, divides
from ...rules.rule import Rule, Value
from ...schema.dialect import FOREIGN
from ..base import Launch, System
from ..bundled import signs_of
from ..model_shape import planned_shape, who_counted
from ..other_names import other_names
from ..registry import register
from .config import KTransformersConfig, Model, model_file, number_in

_SPECULATIVE = ["speculative_rule_path", "speculative_gguf_path", "speculative_model_path"]
_SPLIT = ["model.model_path", "parallel.tp"]


def _all_or_none(*paths: Value) -> Iterator[Problem]:
    given = [path for path in paths if path.value is not None]
    missing = " and ".join(f"model.{path.key}" for path in paths if path.value is None)
    if given and missing:
        yield broken(f"needs {missing} too: give all three speculative paths, or none", given[0])


def _is_readable(model_path: Value) -> Iterator[Problem]:
    try:
        model_file(model_path.value)
    except ConfigError as error:
        yield from (broken(f"its config.json cannot be read: {problem}", model_path) for problem in error.problems)


def _numbers(model_path: Value, *names: str) -> list[Value]:
    """Counts from the model's config.json. They are null if it cannot be read, which has a rule of its own."""
    try:
        file = model_file(model_path.value)
    except ConfigError:
        return [Value(None) for _ in names]
    return [number_in(file, name) for name in names]


def _depth(layers: Value, model_path: Value) -> Iterator[Problem]:
    return at_most(layers, *_numbers(model_path, "num_hidden_layers"))


def _groups(model_path: Value) -> Iterator[Problem]:
    return divides(*_numbers(model_path, "num_key_value_heads", "num_attention_heads"))


def _split(model_path: Value, tensor: Value) -> HeadSplit:
    heads, kv_heads = _numbers(model_path, "num_attention_heads", "num_key_value_heads")
    return HeadSplit(heads, kv_heads, tensor, repeats_kv=True)


class _KTransformers(System):
    name = "ktransformers"
    dialect = FOREIGN._replace(
        other_names=other_names(tensor="parallel.tp", pipeline="parallel.pp", layers="model.n_layers")
    )
    signs = signs_of(name)
    rules = (
        Rule(
            "needs-setting",
            "The three speculative paths come together or not at all.",
            _all_or_none,
            _SPECULATIVE,
            section=Model,
            name="speculative-paths-together",
            source="ktransformers/server/balance_serve/inference/config.py: ModelConfig.__init__",
        ),
        Rule(
            "unreadable-model",
            "The model's folder has a config.json.",
            _is_readable,
            ["model_path"],
            section=Model,
            source="ktransformers/server/balance_serve/inference/config.py: ModelConfig.load_config",
        ),
        Rule(
            "too-many-layers",
            "No more layers are loaded than the model has.",
            _depth,
            ["n_layers", "model_path"],
            "warning",
            Model,
            source="runcard: the checkpoint has no weights for further layers",
        ),
        Rule(
            "too-many-stages",
            "Each pipeline stage has a layer.",
            at_most,
            ["parallel.pp", "model.n_layers"],
            source="runcard: a stage without a layer holds devices that do nothing",
        ),
        Rule(
            "heads-not-grouped",
            "The KV heads divide the heads.",
            _groups,
            ["model.model_path"],
            source="vllm/model_executor/layers/attention/attention.py: Attention.__init__",
        ),
        Rule(
            "heads-not-divided",
            "Tensor parallelism divides the heads.",
            lambda *values: _split(*values).of_heads(),
            _SPLIT,
            source="vllm/config/model.py: ModelConfig.verify_with_parallel_config",
        ),
        Rule(
            "kv-heads-not-divided",
            "Tensor parallelism divides the KV heads, or is a multiple of them.",
            lambda *values: _split(*values).of_kv_heads(),
            _SPLIT,
            source="vllm/model_executor/layers/linear.py: QKVParallelLinear.__init__",
        ),
    )

    def job(self, config: KTransformersConfig) -> Job:
        quant = config.model.quant
        bits = quant.num_bits if quant.algorithm else None
        return Job(
            planned_shape(config.model._described(), is_quantized=not bits),
            Layout(tensor=config.parallel.tp, pipeline=config.parallel.pp),
            ["tensor", "pipeline"],
            micro_batch=1,
            sequence=config.attn.max_batch_token,
            weight_bits=bits,
            cache_tokens=config.cache_tokens,
            notes=("All weights are on the devices; what the optimize rules move to the CPU is not subtracted.",),
        )

    def assumed(self, config: KTransformersConfig, name: str) -> list[str]:
        if name == "parameters":
            return who_counted(config.model._described())
        return []

    def overrides(self, config: KTransformersConfig, layout: Layout) -> dict[str, object]:
        return {"parallel.tp": layout.tensor, "parallel.pp": layout.pipeline}

    def command(self, path: str) -> Launch:
        note = "none of KTransformers' own entry points loads this format, so the script has to read --config itself"
        return Launch(["--config", path], note=note)


KTRANSFORMERS = register(_KTransformers(KTransformersConfig))
