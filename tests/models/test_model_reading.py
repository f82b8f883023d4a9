"""All that a config.json says beside its sizes, and what later layers do to it."""

import json

import pytest
import yaml

from helpers import output, refusal, run, write
from model_files import LAYER, LLAMA, REST, count, memory, model

pytestmark = pytest.mark.usefixtures("no_transformers")
BASE = "model.attention.rotary_positional_embeddings_base"
FULL, SLIDING, LINEAR = "full_attention", "sliding_attention", "linear_attention"
HYBRID = {"model_type": "qwen3_5_text", "head_dim": 8, "linear_num_key_heads": 2, "linear_num_value_heads": 4}


def value(key, *flags, **changes):
    return yaml.safe_load(output("--config", model(**changes), *flags, "--get", key))


def test_the_default_dump_has_no_line_for_what_only_some_models_have():
    assert list(yaml.safe_load(run().out)["model"])[-3:] == ["experts", "latent", "encoder"]


@pytest.mark.parametrize(
    ("changes", "base"),
    [
        ({"rope_theta": 5e5}, 500_000),
        ({"rope_parameters": {"rope_type": "default", "rope_theta": 5e5}}, 500_000),
        ({"rope_theta": 1e4, "rope_scaling": {"rope_type": "default", "rope_theta": 5e5}}, 500_000),
        ({"rope_parameters": {SLIDING: {"rope_theta": 1e4}, FULL: {"rope_theta": 1e6}}}, 1_000_000),
        ({"rotary_emb_base": 25_000}, 25_000),
        ({"model_type": "mixtral"}, 1_000_000),  # Its default.
        ({}, 10_000),
    ],
)
def test_the_rotary_base(changes, base):
    assert value(BASE, **changes) == base


def test_the_rotary_base_reaches_nanotron():
    file = model(rope_parameters={"rope_type": "default", "rope_theta": 5e5})
    flags = ["--config", "nanotron.yaml", "--config", file, "--parallelism.tp", "1"]
    assert run(*flags, "--get", "model.model_config.rope_theta").out == "500000.0\n"


def test_what_nanotron_does_not_get_is_said():
    file = model(rope_scaling={"rope_type": "llama3", "factor": 8.0})
    found = run("check", "--config", "nanotron.yaml", "--config", file, "--parallelism.tp", "1")
    assert "m/config.json:9: nanotron's model does not get this model's llama3 scaling" in found.out + found.err


@pytest.mark.parametrize(
    ("changes", "rotated"),
    [
        ({"partial_rotary_factor": 0.5}, 4),
        ({"partial_rotary_factor": 0.5, "head_dim": 32}, 16),
        ({"rope_parameters": {"rope_theta": 1e4, "partial_rotary_factor": 0.25}}, 2),
        ({"model_type": "gpt_neox"}, 2),  # A quarter, by default.
        ({"partial_rotary_factor": 1.0}, None),
    ],
)
def test_the_rotated_share(changes, rotated):
    assert value("model.attention.rotary_dim", **changes) == rotated


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"rope_theta": float("nan")}, "m/config.json:9: rope_theta: must be a number above 0, not nan"),
        ({"rope_parameters": {"rope_theta": -1}}, "m/config.json:10: rope_theta: must be a number above 0, not -1"),
        ({"rope_theta": float("inf")}, "rope_theta: must be a number above 0, not inf"),
        ({"partial_rotary_factor": 3}, "partial_rotary_factor: must be a number above 0 and at most 1, not 3"),
        ({"max_position_embeddings": "long"}, "max_position_embeddings: must be a whole number, not long"),
        ({"sliding_window": [4, None]}, "m/config.json:9: sliding_window: must be a whole number from 1 up"),
        ({"sliding_window": 4, "layer_types": ["slidng_attention", FULL]}, "did you mean sliding_attention?"),
        ({"quantization_config": {"quant_method": "awq", "bits": "four"}}, "bits: must be a whole number from 1 up"),
        ({"quantization_config": "awq"}, "quantization_config: must be a mapping"),
    ],
)
def test_a_value_that_cannot_be_used_is_named_and_fails_a_check(changes, message):
    status, out, err = run("--config", model(**changes), "--get", "parameters")
    assert (status, int(out)) == (0, 2 * LAYER + REST)
    assert message in err
    assert run("check", "m/config.json").status == 2


def test_the_files_dtype_is_below_every_layer():
    assert value("model.precision", torch_dtype="bfloat16") == value("model.precision", dtype="bfloat16") == "bfloat16"
    assert value("model.precision", "--precision", "fp32", dtype="bfloat16") == "float32"
    earlier = write("run.yaml", "model: {precision: float32}")
    assert output("--config", earlier, "--config", "m", "--get", "model.precision") == "float32\n"
    later = write("later/config.json", json.dumps(LLAMA))
    assert output("--config", "m", "--config", later, "--get", "model.precision") == "float16\n"
    assert "does not set model.precision" in run("--config", model(dtype="float8_e4m3fn")).err


def test_float16_over_bfloat16_warns():
    warning = run("--config", model(dtype="bfloat16"), "--precision", "fp16").err
    assert "model.precision (float16, --precision) cannot hold" in warning
    assert "(bfloat16, m/config.json:9); try bfloat16" in warning
    assert value("model.precision", "--precision", "fp16", dtype="float32") == "float16"


@pytest.mark.parametrize(
    ("scaling", "longest"),
    [
        (None, 4096),
        ({"type": "linear", "factor": 2.0}, 8192),
        ({"rope_type": "dynamic", "factor": 4}, 16384),
        ({"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 2048}, 8192),
        ({"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 1024}, 4096),
        ({"rope_type": "llama3", "factor": 32.0, "original_max_position_embeddings": 1024}, 4096),
    ],
)
@pytest.mark.parametrize("section", ["rope_scaling", "rope_parameters"])
def test_a_sequence_above_the_models_length_warns(section, scaling, longest):
    file = model(max_position_embeddings=4096, **{section: scaling})
    assert run("--config", file, "--sequence_length", longest).err == ""
    warning = run("--config", file, "--sequence_length", longest + 1).err
    assert (
        f"model.sequence_length ({longest + 1}, --sequence_length) is above model.max_length ({longest}, m/" in warning
    )


@pytest.mark.parametrize(
    ("name", "head"),
    [
        ("LlamaForCausalLM", 6400),
        ("LlamaModel", 0),
        ("LlamaForSequenceClassification", 3 * 64),
        ("LlamaForTokenClassification", 3 * 65),
    ],
)
def test_architectures_says_which_head(name, head):
    file = model(architectures=[name], id2label={"0": "a", "1": "b", "2": "c"})
    assert count("--config", file) == 2 * LAYER + REST - 6400 + head
    assert bool(memory("--config", file)["kv_cache"]) == (name == "LlamaForCausalLM")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"architectures": ["LlamaForRewardModel"]}, "architectures: LlamaForRewardModel has a head that"),
        ({"hidden_act": "prelu"}, "m/config.json:9: hidden_act: prelu has weights of its own"),
        ({"per_layer_config": {"1": {"intermediate_size": 8}}}, "per_layer_config: its layers differ in size"),
        ({"model_type": "llava", "text_config": {**LLAMA, "model_type": "new"}}, '"new" is no family that runcard'),
        ({"model_type": "llava", "text_config": LLAMA, "vision_config": {"model_type": "eye"}}, '"eye" is no tower'),
    ],
)
def test_weights_that_the_blocks_lack_are_named_and_not_guessed(changes, message):
    status, dump, err = run("--config", model(**changes))
    assert status == 0
    assert message in err
    assert "has weights that runcard does not know" in refusal("--config", write("d.yaml", dump), "--get", "parameters")


def test_a_tower_that_transformers_would_not_build_is_named():
    assert "mm_vision_tower: is not counted" in run("--config", model(mm_vision_tower="org/clip")).err


def test_prediction_layers_are_named_in_the_plan():
    assert "num_nextn_predict_layers (1) are not counted" in output(
        "plan", "--config", model(num_nextn_predict_layers=1)
    )


def test_a_t5_that_version_5_saved_is_untied():
    saved = {"model_type": "t5", "tie_word_embeddings": True, "scale_decoder_outputs": False}
    assert count("--config", write("config.json", json.dumps(saved))) == 60_506_624 + 32128 * 512


def test_a_multimodal_file_of_version_4_is_tied_as_its_text_is():
    """Version 5 would tie Mistral Small 3.1, whose checkpoint has both matrices."""
    file = {"model_type": "mistral3", "text_config": {**LLAMA, "model_type": "mistral"}}
    old = count("--config", write("old/config.json", json.dumps(file | {"transformers_version": "4.50.0"})))
    assert old == count("--config", write("new/config.json", json.dumps(file))) + 6400


def test_a_tower_can_be_left_out():
    file = write("config.json", json.dumps({"model_type": "llava", "text_config": LLAMA}))
    assert count("--config", file, "--model.options.vision_config", "null") == 2 * LAYER + REST
    assert count("--config", file) > 300_000_000


@pytest.mark.parametrize(
    ("kinds", "layers", "more"),
    [
        ([LINEAR, LINEAR, FULL] * 2, 2, [LINEAR] * 2),
        ([LINEAR, LINEAR, FULL] * 2, 10, [LINEAR, LINEAR, FULL] * 3 + [LINEAR]),
        ([FULL, LINEAR, LINEAR, LINEAR], 6, [FULL] + [LINEAR] * 5),
        ([LINEAR, LINEAR, FULL], 7, [LINEAR, LINEAR, FULL] * 2 + [LINEAR]),
    ],
)
def test_a_list_of_layers_is_cut_or_continued(kinds, layers, more):
    expected = count("--config", model(**HYBRID, num_hidden_layers=layers, layer_types=more))
    assert (
        count("--config", model(**HYBRID, num_hidden_layers=len(kinds), layer_types=kinds), "--layers", layers)
        == expected
    )


def test_listed_experts_become_our_keys():
    kinds = ["dense", "dense", "sparse", "dense", "sparse", "sparse"]
    experts = value("model.experts", model_type="glm4_moe_lite", num_hidden_layers=6, mlp_layer_types=kinds)
    assert (experts["first_layer"], experts["every"], experts["dense_layers"]) == (2, 1, [3])


def test_options_are_checked_like_any_key():
    file = ["--config", model(**HYBRID)]
    assert count(*file, "--model.options.linear_num_value_heads", 8) > count(*file)
    assert "did you mean linear_num_key_heads?" in refusal(*file, "--model.options.linear_num_key_head", 8)
    assert "must be a whole number from 1 up, not many" in refusal(
        *file, "--model.options.linear_num_key_heads", "many"
    )
    assert "does nothing in model.family (llama, --family)" in run(*file, "--family", "llama").err
    assert "must divide model.options.linear_num_key_heads (2, m/config.json:10)" in refusal(
        *file, "--tensor_parallel", 4
    )
    assert refusal("--family", "lama") == '--family: model.family: "lama" is not a known family; did you mean llama?'
    assert "must be a whole number, since model.family" in refusal("--heads", "null")


def test_nothing_of_an_earlier_models_options_is_left():
    earlier = write("a/config.json", json.dumps(LLAMA | HYBRID | {"quantization_config": {"quant_method": "awq"}}))
    assert output("--config", earlier, "--config", model(sliding_window=8)) == output("--config", "m")


def test_a_family_that_is_only_named_says_whose_defaults_it_has():
    assert "rests on transformers' defaults in model.options for linear_num_key_heads" in output(
        "--family", "qwen3_5_text"
    )


def test_caches_are_split_with_their_heads():
    """Three layers have states of 4 x 128 x 128 in 32 bits, and 4 inputs of 1,024 channels. One has keys and values."""
    file = ["--config", model(**HYBRID, num_hidden_layers=4)]
    whole = 3 * (4 * 128 * 128 * 4 + 4 * 1024 * 2) + 2048 * 2 * 2 * 8 * 2
    assert memory(*file)["kv_cache"] == whole
    assert memory(*file, "--tensor_parallel", 2)["kv_cache"] == whole / 2


def test_each_stage_has_its_own_kinds_of_layers():
    file = ["--config", model(sliding_window=9, layer_types=[SLIDING, FULL])]
    status, out, _ = run("plan", *file, "--pipeline_parallel", 2, "--format", "json")
    assert (status, json.loads(out)["stage"], json.loads(out)["memory"]["kv_cache"]) == (0, 1, 2048 * 2 * 16 * 2)
    assert memory(*file)["kv_cache"] == (8 + 2048) * 2 * 16 * 2


def test_a_model_of_any_depth_is_counted_if_its_layers_are_alike():
    assert count("--config", model(), "--layers", 10**12) == 10**12 * LAYER + REST
    assert "up to 4,096 layers" in refusal("--config", model(**HYBRID), "--layers", 10**12, "--get", "parameters")


def test_a_config_json_is_never_a_file_of_presets():
    layers = {"layers": {"model.layers.0.mlp": {"quant_algo": "FP8"}}}
    assert count("--config", model(extra={"by_name": layers["layers"]})) == 2 * LAYER + REST


def test_ktransformers_reads_the_text_section():
    write("m/config.json", json.dumps({"model_type": "llava", "text_config": LLAMA}, indent=1))
    flags = ["--config", "ktransformers.yaml", "--model_path", "m"]
    assert output(*flags, "--n_layers", "null", "--get", "model.n_layers") == "2\n"
    assert "must divide num_attention_heads (8, m/config.json:7)" in refusal(*flags, "--tp", 3)
