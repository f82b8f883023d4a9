"""What `plan` makes of the keys of llm, Megatron and vLLM."""

import json
import shlex

import pytest

from helpers import ROOT, output, refusal, run, write
from model_files import LAYER, REST, model
from runcard import load
from runcard.systems.llm import LLMConfig
from runcard.systems.megatron.system import MegatronSettings
from runcard.systems.registry import system_of
from runcard.systems.vllm.system import VllmSettings

WEIGHTS = 2 * LAYER + REST
MEGATRON = str(ROOT / "configs" / "megatron.yaml")
LLAMA_8B = 8_030_261_248
ONE_COPY = "--tensor-model-parallel-size 1 --pipeline-model-parallel-size 1"
CACHED = 2 * 2 * 16  # Numbers a token: two layers, each with a key and a value of 16.


def plan(*files, flags=""):
    status, out, err = run("plan", *(f"--config={file}" for file in files), *shlex.split(flags), "--format", "json")
    assert status == 0, err
    return json.loads(out)


def state_bytes(planned):
    memory = planned["memory"]
    return sum(memory[part] for part in ("weights", "gradients", "gradient_buffers", "optimizer"))


def job(cls, *files, **values):
    return system_of(cls).job(load(cls, *files, overrides=values))


def server(text="", **changes):
    model(**{"max_position_embeddings": 4096} | changes)
    return write("serve.yaml", f"model: m\ngpu-memory-utilization: 0.9\n{text}\n")


def pasted_savings(cls, *files, **values):
    """The flags of every rung of every ladder."""
    system = system_of(cls)
    ladders = system.savings(load(cls, *files, overrides=values))
    rungs = [rung for ladder in ladders for rung in ladder]
    return [shlex.join(word for key, value in rung.items() for word in system.flag(key, value)) for rung in rungs]


@pytest.mark.parametrize(
    ("flags", "each"),
    [
        ("", 2 + 2 + 12),
        ("--state_precision bfloat16", 2 + 2 + 4),
        ("--state_precision int8", 2 + 2 + 2),
        ("--state_precision int8 --master_weights true", 2 + 2 + 6),
        ("--master_weights false", 2 + 2 + 8),
        ("--float32_gradients true", 2 + 4 + 12),
        ("--offload optimizer", 2 + 2),
    ],
)
def test_llm_bytes_a_parameter(flags, each):
    assert state_bytes(plan(model(), flags=f"--steps 1 {flags}")) == each * WEIGHTS


def test_any_lora_field_switches_lora_and_training_on():
    # peft adapts a Llama's queries (64 to 64) and values (64 to 16).
    assert plan(model(), flags="--rank 4")["trainable_parameters"] == 2 * 4 * (128 + 80)
    assert plan(model(), flags="--targets down_proj")["trainable_parameters"] == 2 * 8 * (96 + 64)


def test_qlora_stores_the_layers_in_four_bits():
    sixteen, four = (plan(model(), flags=flags)["memory"]["weights"] for flags in ("--rank 8", "--base_bits 4"))
    matrices = 2 * (LAYER - 2 * 64)
    assert sixteen - four == pytest.approx(matrices * (16 - 4.127) / 8, rel=0.01)


@pytest.mark.parametrize(
    "flags", ["--recomputation selective", "--loss fused", "--fused_kernels true", "--name muon", "--rank 8"]
)
def test_llm_settings_that_save_memory(flags):
    usual = "--family llama --steps 1 --zero_stage 3 --data_parallel 64 --micro_batch_size 4"
    assert plan(flags=f"{usual} {flags}")["memory"]["total"] < plan(flags=usual)["memory"]["total"]


def test_llm_keys_that_are_null_stay_out_of_a_dump_and_set_ones_reload():
    assert not any(key in output("--steps", "1") for key in ("lora", "serving", "offload", "state_precision"))
    saved = write("saved.yaml", output("--rank", "4", "--offload", "weights", "--loss", "fused"))
    training = load(LLMConfig, saved).training
    assert (training.lora.rank, training.offload, training.loss) == (4, ("weights",), "fused")


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--steps 1 --cache_precision fp8", "does nothing while training"),
        ("--name sgd --state_precision int8", "has no moments to store"),
        ("--base_bits 4 --quantization '{quant_method: fp8}'", "says how the weights are stored"),
    ],
)
def test_llm_warns_of_ignored_settings(flags, said):
    status, _, err = run(*shlex.split(flags))
    assert status == 0
    assert said in err


def test_lora_needs_a_target():
    assert "names no matrix" in refusal("--targets", "[]")


def test_llm_fp8_cache():
    assert plan(model(), flags="--cache_precision fp8")["memory"]["kv_cache"] == CACHED * 2048


def test_llm_savings_keep_the_global_batch():
    start = "--steps 1 --micro_batch_size 4 --data_parallel 2 --tensor_parallel 2"
    values = {"training.steps": 1, "execution.micro_batch_size": 4}
    savings = pasted_savings(LLMConfig, **values, **{"execution.data_parallel": 2, "execution.tensor_parallel": 2})
    assert savings[0] == "--execution.micro_batch_size 2 --training.global_batch_size 8"
    assert {plan(flags=f"{start} {flags}")["global_batch_size"] for flags in savings} == {8}


@pytest.mark.parametrize(
    ("flags", "each"),
    [
        ("", 6 + 12 / 4),
        ("--use-distributed-optimizer false", 18),
        ("--bf16 false", 8 + 8 / 4),
        ("--bf16 false --use-distributed-optimizer false", 16),
        ("--grad-reduce-in-bf16", 4 + 12 / 4),
        ("--use-precision-aware-optimizer", 6 + 10 / 4),
        ("--use-precision-aware-optimizer --exp-avg-dtype bf16 --exp-avg-sq-dtype bf16", 6 + 6 / 4),
        ("--use-megatron-fsdp --ckpt-format fsdp_dtensor", 18 / 4),
        ("--num-distributed-optimizer-instances 2", 6 + 12 / 2),
    ],
)
def test_megatron_bytes_a_parameter(flags, each):
    planned = plan(MEGATRON, flags=f"{ONE_COPY} --devices 4 {flags}")
    assert state_bytes(planned) == pytest.approx(each * LLAMA_8B, rel=1e-6)


def test_megatron_without_devices_plans_the_fewest():
    assert plan(MEGATRON)["devices"] == 4
    assert plan(MEGATRON, flags="--num-experts 8 --expert-model-parallel-size 4")["devices"] == 16


@pytest.mark.parametrize(
    ("values", "sizes"),
    [
        ({"pipeline_model_parallel_layout": "Et*6|t*9|t*10|t*7,L"}, (16, 16)),
        ({"pipeline_model_parallel_layout": "Et*15|t*17,L"}, (15, 17)),
        ({"account_for_loss_in_pipeline_split": True, "num_layers": 31}, (16, 15)),
    ],
)
def test_megatron_stages(values, sizes):
    assert job(MegatronSettings, MEGATRON, **values).stage_sizes == sizes


def test_megatron_recomputation():
    def activations(flags):
        return plan(MEGATRON, flags=flags)["memory"]["activations"]

    full = "--recompute-granularity full --recompute-method"
    assert activations("--recompute-activations") == activations("")
    assert activations(f"{full} block --recompute-num-layers 16") < activations("") / 4
    assert plan(MEGATRON, flags=f"{full} block --recompute-num-layers 2")["unmodelled"] == ["--recompute-num-layers"]


def test_megatron_names_what_is_left_out():
    planned = plan(MEGATRON, flags="--mtp-num-layers 1 --attention-backend unfused")
    assert planned["unmodelled"] == ["--mtp-num-layers", "--attention-backend"]
    assert plan(MEGATRON)["unmodelled"] == []


def test_megatron_switches_are_offered_without_a_word():
    text = output(
        "plan",
        "--config",
        MEGATRON,
        "--devices",
        "8",
        "--num-experts",
        "2",
        "--sequence-parallel",
        "false",
        "--tensor-model-parallel-size",
        "1",
    )
    assert " --sequence-parallel\n" in text
    assert "--sequence-parallel true" not in text


def test_megatron_refuses_transformer_engines_loss_until_0_20():
    fused = ["check", MEGATRON, "--cross-entropy-loss-fusion", "--cross-entropy-fusion-impl", "te", "--release"]
    assert [run(*fused, f"megatron={release}").status == 0 for release in ("0.19", "0.20")] == [False, True]


def test_megatron_inference_is_declined():
    assert "train nothing" in refusal("plan", "--config", MEGATRON, "--skip-train")


@pytest.mark.parametrize(
    "start",
    [
        "--num-layers-per-virtual-pipeline-stage 4",
        "--pipeline-model-parallel-layout 'Et*15|t*17,L'",
        "--num-layers 30 --account-for-loss-in-pipeline-split --account-for-embedding-in-pipeline-split",
        "--num-experts 4 --tensor-model-parallel-size 1 --sequence-parallel false",
    ],
)
def test_megatron_layouts_can_be_pasted(start):
    layouts = plan(MEGATRON, flags=f"{start} --devices 4")["layouts"]
    assert {each["layout"]["pipeline"] for each in layouts} == {1, 2, 4}
    assert {each["layout"]["tensor"] for each in layouts} == {1, 2, 4}
    for each in layouts:
        output("check", MEGATRON, *shlex.split(f"{start} {each['flags']} --devices 4"))


@pytest.mark.parametrize("lesser", [{}, {"recompute_granularity": "selective", "recompute_modules": ["mlp"]}])
def test_megatron_savings_can_be_pasted(lesser):
    start = write("more.json", json.dumps({"micro_batch_size": 2, "sequence_parallel": False, **lesser}))
    savings = pasted_savings(MegatronSettings, MEGATRON, start)
    assert savings[:2] == ["--micro-batch-size 1", "--sequence-parallel"]
    before = plan(MEGATRON, start)["memory"]["total"]
    for flags in savings:
        assert plan(MEGATRON, start, flags=flags)["memory"]["total"] <= before


@pytest.mark.parametrize(
    ("text", "changes", "length"),
    [
        ("", {}, 4096),
        ("max-model-len: 1k", {}, 1000),
        ("", {"rope_scaling": {"rope_type": "linear", "factor": 2}}, 8192),
        ("", {"rope_scaling": {"rope_type": "yarn", "factor": 4, "original_max_position_embeddings": 4096}}, 4096),
        ("", {"rope_scaling": {"type": "longrope"}, "original_max_position_embeddings": 1024}, 1024),
        ("hf-overrides: {max_position_embeddings: 16384}", {}, 16384),
    ],
)
def test_vllm_caches_one_request_of_the_servers_length(text, changes, length):
    planned = plan(server(text, **changes))
    assert (planned["memory"]["kv_cache"], planned["unmodelled"]) == (2 * CACHED * length, [])


def test_vllm_fp8_cache_by_its_key_or_by_the_checkpoint():
    assert plan(server("kv-cache-dtype: fp8"))["memory"]["kv_cache"] == CACHED * 4096
    stored = {"quant_method": "modelopt", "quant_algo": "FP8", "kv_cache_quant_algo": "FP8"}
    assert plan(server(quantization_config=stored))["memory"]["kv_cache"] == CACHED * 4096


def test_vllm_quantises_while_loading():
    weights = plan(server("quantization: fp8"))["memory"]["weights"]
    assert weights == pytest.approx(2 * WEIGHTS - 2 * (LAYER - 2 * 64), rel=0.001)


@pytest.mark.parametrize(
    ("release", "text", "share"),
    [("0.33", "", 0.92), ("0.35", "", 1), ("0.35", "no-enable-extensible-kv-cache: true", 0.92)],
)
def test_vllm_share_by_release(release, text, share):
    server()
    file = write("serve.yaml", f"model: m\nmax-model-len: 4096\n{text}\n")
    unset = plan(file, flags=f"--release vllm={release} --device-memory 80GB")
    given = plan(file, flags=f"--release vllm={release} --device-memory 80GB --gpu-memory-utilization {share}")
    assert unset["cache"] == given["cache"]
    assert unset["cache"] != plan(file, flags="--device-memory 80GB --gpu-memory-utilization 0.5")["cache"]


@pytest.mark.parametrize(
    ("text", "tokens", "requests"),
    [
        ("", 8192, 1024),
        ("max-num-batched-tokens: 512", 512, 512),
        ("max-num-seqs: 1\nmax-model-len: 2048", 2048, 1),
        ("no-enable-chunked-prefill: true", 32768, 1024),
    ],
)
def test_vllm_batch_limits(text, tokens, requests):
    serving = job(VllmSettings, server(text, max_position_embeddings=32768)).serving
    assert (serving.prefill_tokens, serving.requests) == (tokens, requests)


@pytest.mark.parametrize("text", ["data-parallel-size: 2", "data-parallel-size: 2\nenable-expert-parallel: true"])
def test_vllm_spreads_experts_over_all_its_devices(text):
    def weights(more):
        file = server(f"tensor-parallel-size: 2\n{more}", model_type="mixtral", num_local_experts=4)
        return plan(file)["memory"]["weights"]

    experts = 2 * (2 * 4 * 3 * 64 * 96)
    assert weights("") - weights(text) == experts / 2 - experts / 4


def test_vllm_leaves_its_last_stage_the_fewest_layers():
    assert job(VllmSettings, server("pipeline-parallel-size: 4", num_hidden_layers=10)).stage_sizes == (2, 3, 3, 2)


@pytest.mark.parametrize(
    "text",
    [
        "enable-lora: true",
        "cpu-offload-gb: 4",
        "kv-cache-dtype: nvfp4",
        "quantization: mxfp4",
        "max-model-len: auto",
        "hf-overrides: {num_hidden_layers: 1}",
        "speculative-config: {method: ngram, num_speculative_tokens: 2}",
    ],
)
def test_vllm_names_what_is_left_out(text):
    assert plan(server(text))["unmodelled"] == [text.partition(":")[0]]


def test_vllm_savings_can_be_pasted():
    file = server()
    savings = pasted_savings(VllmSettings, file)
    assert {"--kv-cache-dtype fp8", "--max-model-len 2048"} <= set(savings)
    for flags in savings:
        output("check", file, *shlex.split(flags))
