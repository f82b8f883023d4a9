"""LoRA's trainable parameters. `benchmarks/adapters.py --record` wrote peft's counts in fixtures/adapters.jsonl."""

import json
from pathlib import Path

import pytest

from helpers import ROOT
from runcard import load
from runcard.models.adapters import ALL_LINEAR, Adapters, adapted_inputs, caveats, trainable_parameters, trained_weights
from runcard.models.stages import Stages
from runcard.systems.llm import LLMConfig
from runcard.systems.model_shape import planned_shape

RECORDED = [json.loads(line) for line in (ROOT / "tests/fixtures/adapters.jsonl").read_text().splitlines()]
LLAMA_8B = {
    "model_type": "llama",
    "num_hidden_layers": 32,
    "hidden_size": 4096,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "intermediate_size": 14336,
    "vocab_size": 128256,
}
ALL = (ALL_LINEAR,)
TABLE = 128256 * 4096


def adapted(config, *values, **options):
    Path("config.json").write_text(json.dumps(config))
    model = load(LLMConfig, "config.json").model
    return planned_shape(model), Adapters(*values, **options)._replace(model_type=model.family)


@pytest.mark.filterwarnings("ignore:model.sequence_length")  # Random models are made for short sequences.
@pytest.mark.parametrize("case", RECORDED, ids=lambda case: case["config"]["model_type"])
def test_counts_equal_pefts(case):
    values = [tuple(value) if isinstance(value, list) else value for value in case["adapters"]]
    shape, adapters = adapted(case["config"], *values)
    assert trainable_parameters(shape, adapters) == case["trainable"]
    stages = [trained_weights(shape, adapters, stage, Stages(2)) for stage in range(2)]
    assert sum(share.parameters for shares in stages for share in shares) == case["trainable"]


def test_llama_3_8b():
    """Queries and the output are 4096 x 4096, keys and values 4096 x 1024, and the three others 4096 x 14336."""
    assert trainable_parameters(*adapted(LLAMA_8B, 8)) == 32 * 8 * (8192 + 5120)
    assert trainable_parameters(*adapted(LLAMA_8B, 16, ALL)) == 32 * 16 * (2 * 8192 + 2 * 5120 + 3 * 18432)
    assert caveats(*adapted(LLAMA_8B, 8)) == caveats(*adapted(LLAMA_8B, 16, ALL)) == []


def test_each_stage_trains_its_own_layers_and_ends():
    shape, adapters = adapted(LLAMA_8B, 8, ("layers.9.self_attn.q_proj", "embed_tokens"), whole=("lm_head",))
    counts = [trained_weights(shape, adapters, stage, Stages(4))[0].parameters for stage in range(4)]
    assert counts == [8 * (128256 + 4096), 8 * 8192, 0, TABLE]


def test_a_very_deep_model_is_counted_without_listing_its_layers():
    assert trainable_parameters(*adapted(LLAMA_8B | {"num_hidden_layers": 10**6}, 1, ("q_proj",))) == 8192 * 10**6


@pytest.mark.parametrize(
    ("model_type", "inputs"),
    [("llama", 6 * 4096 + 14336), ("phi3", 3 * 4096 + 14336), ("mixtral", 4 * 4096)],
)
def test_fused_matrices_read_their_input_once_and_experts_not_at_all(model_type, inputs):
    shape, adapters = adapted(LLAMA_8B | {"model_type": model_type}, 8, ALL)
    assert adapted_inputs(shape, adapters, shape.decoder.listed[0]) == inputs


@pytest.mark.parametrize(
    ("config", "options", "words"),
    [
        ({"model_type": "phi3"}, {"targets": ("q_proj", "o_proj")}, 'the target "q_proj" is no matrix'),
        ({"model_type": "phi3"}, {}, "peft has no default targets for phi3"),
        ({"model_type": "minicpm"}, {"targets": ALL}, "have not been compared"),
        ({}, {"pattern": "q_proj"}, "matches the whole name of no matrix"),
        ({}, {"pattern": "(q_proj"}, "is no regular expression"),
        ({}, {"pattern": "(.*)*q_proj"}, "too intricate"),
        ({}, {"pattern": ".*(mlp|q_proj)"}, "refuses to adapt model.layers.0.mlp"),
        ({}, {"whole": ("norm",)}, 'of "norm", which is trained whole'),
        ({}, {"targets": ("q_proj",), "whole": ("q_proj",)}, "no module is left"),
        ({"architectures": ["LlamaForTokenClassification"]}, {"targets": ALL}, "refuses an adapter on score"),
        ({"model_type": "qwen3_moe"}, {"targets": ("up_proj",)}, "one of gate_proj and up_proj without the other"),
        ({"model_type": "qwen3_moe"}, {"targets": ALL, "has_magnitudes": True}, "refuses DoRA"),
        ({"model_type": "t5", "architectures": ["T5ForSequenceClassification"]}, {}, "the head of a T5"),
        ({"model_type": "mamba"}, {"targets": ALL}, "refuses an adapter on out_proj"),
    ],
)
def test_a_doubt_is_said(config, options, words):
    (said,) = caveats(*adapted(LLAMA_8B | config, 8, **options))
    assert words in said


def test_experts_that_peft_adapts_raise_no_doubt():
    assert caveats(*adapted(LLAMA_8B | {"model_type": "qwen3_moe"}, 8, ALL)) == []


def test_without_a_type_the_names_are_llamas():
    shape, adapters = adapted(LLAMA_8B, 8, ALL)
    assert trainable_parameters(shape, Adapters(8, ALL)) == trainable_parameters(shape, adapters)
    assert "type is not given" in caveats(shape, Adapters(8, ALL))[0]
