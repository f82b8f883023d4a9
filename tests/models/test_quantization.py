"""Quantised weights against published sizes, and the layouts that their groups allow."""

import json

import pytest

from helpers import output, refusal, run, write
from model_files import memory

GIB = 2**30
QWEN_32B = {"model_type": "qwen2", "num_hidden_layers": 64, "hidden_size": 5120, "intermediate_size": 27648}
QWEN_32B |= {"num_attention_heads": 40, "num_key_value_heads": 8, "vocab_size": 152064}
AWQ = {"quant_method": "awq", "bits": 4, "group_size": 128, "version": "gemm", "zero_point": True}
FP8 = {"quant_method": "fp8", "weight_block_size": [128, 128]}
MLP = 5120 * 27648


def file(quantization, sizes=QWEN_32B):
    return ["--config", write("config.json", json.dumps(sizes | {"quantization_config": quantization}, indent=1))]


def weights(*arguments):
    return memory(*arguments)["weights"]


def test_published_sizes():
    assert weights(*file(AWQ)) == pytest.approx(19.3e9, rel=0.005)
    assert weights(*file({"quant_method": "gptq", "bits": 4, "group_size": 128})) == pytest.approx(19.3e9, rel=0.005)
    deepseek = file(FP8, {"model_type": "deepseek_v3"})
    assert weights(*deepseek, "--tensor_parallel", 8) == pytest.approx(79.41 * GIB, rel=0.005)
    mxfp4 = {"quant_method": "mxfp4", "modules_to_not_convert": ["model.layers.*.self_attn", "lm_head"]}
    assert weights(*file(mxfp4, {"model_type": "gpt_oss"})) == pytest.approx(60.8 * GIB, rel=0.005)


def test_the_count_and_the_dump_keep_to_the_model():
    assert output(*file(AWQ), "--get", "parameters") == "32763876352\n"
    assert weights("--config", write("dump.yaml", output(*file(AWQ)))) == weights(*file(AWQ))
    assert weights(*file(AWQ), "--model.quantization", "null") == 2 * 32763876352
    assert weights(*file(AWQ), "--model.quantization.bits", 8) == weights(*file(AWQ | {"bits": 8})) > 33e9
    assert "awq quantises 31.2B weights, at 4.16 bits each" in output("plan", *file(AWQ))


@pytest.mark.parametrize(
    ("entries", "matrices"),
    [
        (["down_proj"], 64),
        (["model.layers.3.mlp"], 3),
        (["model.layers.3.mlp.gate"], 0),  # A router, and no gate_proj.
        (["model.layers.*.mlp.up_proj"], 64),
        (["language_model.model.layers.1.mlp*"], 3),
        (["model.layers.1*.mlp.up_proj"], 11),
        (["re:.*layers\\.[0-4]\\.mlp\\.(gate|up)_proj$"], 10),
        (["gate_up_proj"], 128),
        (["mtp*", "model.layers.64.mlp", "visual"], 0),
    ],
)
def test_modules_that_are_left_out(entries, matrices):
    plain = {"quant_method": "fp8"}
    more = weights(*file(plain | {"modules_to_not_convert": entries})) - weights(*file(plain))
    assert more == matrices * (MLP - 4)  # A second byte for each weight, and no scale.


def test_gptq_may_leave_out_modules_and_set_others_apart():
    gptq = {"quant_method": "gptq", "bits": 4, "group_size": -1}
    dynamic = {"-:.*\\.0\\.mlp\\.up_proj": {}, "+:.*\\.1\\.mlp\\.up_proj": {"bits": 8}}
    more = weights(*file(gptq | {"dynamic": dynamic})) - weights(*file(gptq))
    assert more == pytest.approx(MLP * (1.5 + 0.5), rel=0.001)


def test_a_tower_is_quantised_unless_it_is_named():
    sizes = {"model_type": "qwen2_5_vl"}
    more = weights(*file(AWQ | {"modules_to_not_convert": ["visual"]}, sizes)) - weights(*file(AWQ, sizes))
    assert more > 1e9


def test_modelopt_and_experts_in_4_bits():
    assert weights(*file({"quant_method": "modelopt", "quant_algo": "NVFP4"})) == pytest.approx(20.67e9, rel=0.001)
    experts = 43 * 256 * 3 * 4096 * 2048
    v4 = {"model_type": "deepseek_v4"}
    saved = weights(*file(FP8, v4)) - weights(*file(FP8, v4 | {"expert_dtype": "fp4"}))
    assert saved == pytest.approx(experts * (8 - 4.25) / 8, rel=0.001)


@pytest.mark.parametrize(
    "quantization",
    [
        {"quant_method": "aqlm"},
        {"bits": 4, "group_size": 64},
        {"quant_method": "compressed-tensors", "sparsity_config": {"format": "sparse-24-bitmask"}},
        {"nbits": 4},
    ],
)
def test_an_unknown_method_is_said_and_not_planned(quantization):
    assert output(*file(quantization), "--get", "parameters") == "32763876352\n"
    message = refusal("plan", *file(quantization))
    assert message.startswith("this model's memory cannot be planned: model.quantization")
    assert message.endswith("with model.quantization null it is planned unquantised")


def test_a_split_group_blocks():
    """Qwen2-72B's 29,568 channels are 231 groups, so its quantised files were padded to 29,696."""
    qwen_72b = file(AWQ, {"model_type": "qwen2", "hidden_size": 8192, "intermediate_size": 29568})
    status, _, err = run(*qwen_72b, "--tensor_parallel", 2)
    assert status == 0
    assert (
        "cuts the 29568 channels of mlp.down_proj into parts of 14784, which splits a quantisation group of 128" in err
    )
    assert run("check", *qwen_72b, "--tensor_parallel", 2).status == 2
    assert run("check", *qwen_72b, "--tensor_parallel", 8, "--mlp_size", 29696).status == 0
    layouts = json.loads(output("plan", *qwen_72b, "--devices", 8, "--format", "json"))["layouts"]
    assert {row["layout"]["tensor"] for row in layouts} == {1}


def test_the_experts_own_split_decides_for_them():
    qwen = [*file(FP8, {"model_type": "qwen3_moe", "head_dim": 128}), "--tensor_parallel", 4]
    assert "768 channels of mlp.experts.up_proj into parts of 192" in run(*qwen).err
    assert "of 128; try 2;" in run(*qwen).err  # 3 and 6 would not suit the attention.
    assert run("check", *qwen, "--expert_tensor_parallel", 1, "--expert_parallel", 4).status == 0


def test_methods_without_binding_groups_block_nothing():
    sizes = {"model_type": "qwen2", "hidden_size": 8192, "intermediate_size": 29568}
    for method in ({"load_in_4bit": True}, AWQ | {"group_size": -1}, {"quant_method": "fp8"}):
        assert run("check", *file(method, sizes), "--tensor_parallel", 8).status == 0


@pytest.mark.parametrize("entry", ["re:(.*)*x", "re:.*.*.*.*.*.*.*x", "re:[", "a*b*c*d*e*f*g*h"])
def test_an_expression_that_might_never_end_is_not_run(entry):
    assert "modules_to_not_convert" in refusal("plan", *file(AWQ | {"modules_to_not_convert": [entry]}))
