import json
import shlex
import statistics

import pytest

from helpers import output, refusal, run
from runcard.models.stages import Stages

GIB = 2**30
LLAMA_8B = (
    "--family llama --hidden_size 4096 --layers 32 --heads 32 --kv_heads 8 --mlp_size 14336 --vocab_size 128256 "
    "--tie_embeddings false --sequence_length 8192 --precision bfloat16"
)


def plan(flags):
    status, out, err = run("plan", *shlex.split(flags), "--format", "json")
    assert status == 0, err
    return json.loads(out)


def memory(flags):
    return plan(f"{LLAMA_8B} {flags}")["memory"]


def nanotron(dp, tp, zero_stage, micro_batch, accumulation, pp=1):
    """The Ultra-Scale Playbook's model of hidden size 4096."""
    sizes = {
        "hidden_size": 4096,
        "intermediate_size": 14336,
        "num_hidden_layers": 32,
        "num_key_value_heads": 32,
        "vocab_size": 131072,
        "max_position_embeddings": 4096,
    }
    model = " ".join(f"--model.model_config.{key} {value}" for key, value in sizes.items())
    return (
        f"--config nanotron.yaml {model} --dp {dp} --tp {tp} --pp {pp} --zero_stage {zero_stage} --gpu H100 "
        f"--sequence_length 4096 --micro_batch_size {micro_batch} --batch_accumulation_per_replica {accumulation}"
    )


def test_published_h100_runs():
    """The GiB that each reserved. benchmarks/nanotron_runs.py has the whole set."""
    reserved = {(8, 8, 0, 1, 32): 26.3, (32, 8, 0, 4, 2): 43.3, (8, 8, 1, 1, 32): 16.8, (8, 8, 0, 8, 4): 58.6}
    plans = {run_: plan(nanotron(*run_)) for run_ in reserved}
    errors = [abs(plans[run_]["memory"]["total"] / GIB / real - 1) for run_, real in reserved.items()]
    assert statistics.median(errors) < 0.12
    assert {data["verdict"] for data in plans.values()} == {"fits"}


def test_nanotron_keeps_20_bytes_a_parameter():
    data = plan(nanotron(8, 1, 0, 1, 1))
    kept = sum(data["memory"][key] for key in ("weights", "optimizer", "gradient_buffers"))
    assert (kept / data["parameters"], data["verdict"], data["fits"]) == (20, "no", False)


def test_nanotron_deals_layers_by_their_cost():
    """The output layer costs as much as 2.2 layers, so the first of two stages has 18 of the 32."""
    layer = 4 * 4096**2 + 3 * 4096 * 14336 + 2 * 4096
    assert plan(nanotron(1, 1, 0, 1, 8, pp=2))["memory"]["weights"] == 2 * (18 * layer + 131072 * 4096)


def test_the_loss():
    logits = 8192 * 128256
    plain, chunked = memory("--training {}"), memory("--training.loss chunked")
    assert (plain["loss"], chunked["loss"]) == (8 * logits, 12 * logits // 8)
    assert plain["activations"] - chunked["activations"] == 2 * logits


@pytest.mark.parametrize(
    ("flags", "of_hidden", "of_mlp"),
    [("--training {}", 24, 8), ("--fused_kernels true", 16, 6), ("--recomputation selective", 12, 4)],
)
def test_a_layer_keeps_what_the_manual_says(flags, of_hidden, of_mlp):
    one, two = (memory(f"{flags} --kv_heads 32 --layers {layers}")["activations"] for layers in (1, 2))
    assert two - one == 8192 * (of_hidden * 4096 + of_mlp * 14336)


def test_gradients_meet_activations_only_under_accumulation():
    alone, accumulating = memory("--global_batch_size 1"), memory("--global_batch_size 2")
    assert (accumulating["total"] - accumulating["slack"]) - (alone["total"] - alone["slack"]) == alone["gradients"]


def test_only_zero_3_gathers_layers():
    assert memory("--data_parallel 8 --zero_stage 2")["gathered"] == 0
    assert memory("--data_parallel 1 --zero_stage 3")["gathered"] == 0
    assert memory("--data_parallel 8 --zero_stage 3")["gathered"] > 2 * 2 * 128256 * 4096


def test_the_three_verdicts():
    free = memory("--training {}")
    needed = free["total"] - free["slack"]

    def on(size):
        data = plan(f"{LLAMA_8B} --training {{}} --device-memory {round(size)}B")
        assert data["memory"].pop("total") == sum(data["memory"].values())
        return data["verdict"], data["fits"], sum(data["memory"].values())

    assert on(free["total"] / 0.84) == ("fits", True, free["total"])
    assert on(free["total"] / 0.86) == ("tight", False, free["total"])
    assert on(needed) == ("tight", False, needed)
    assert on(needed - 1) == ("no", False, free["total"])
    assert (plan("")["verdict"], plan("")["fits"]) == (None, None)


@pytest.mark.parametrize(
    ("name", "mebibytes"),
    [("H100", 81559), ("h200", 143771), ("NVIDIA A100-SXM4-40GB", 40960), ("RTX 4090", 24564), ("H100-80GB", 81559)],
)
def test_gpus_by_name(name, mebibytes):
    assert plan(f"--gpu '{name}'")["device_memory"] == mebibytes * 2**20


def test_gpus_that_cannot_be_told():
    assert refusal("plan", "--gpu", "A100") == '--gpu: "A100" comes in several sizes; say A100-40GB or A100-80GB'
    assert "did you mean RTX4090" in refusal("plan", "--gpu", "rtx4900")
    assert "give its size with --device-memory; the known ones are A10," in refusal("plan", "--gpu", "mine")
    assert refusal("plan", "--gpu", "H100", "--device-memory", "1GB").endswith("use one")


@pytest.mark.parametrize(
    "job", [nanotron(8, 4, 0, 8, 4), f"{LLAMA_8B} --data_parallel 8 --micro_batch_size 4 --steps 9 --gpu H100"]
)
def test_every_change_can_be_pasted_and_fits(job):
    before = plan(job)
    assert before["verdict"] == "no"
    assert 1 <= len(before["changes"]) <= 4
    for change in before["changes"]:
        after = plan(f"{job} {change['flags']}")
        assert (after["verdict"], after["memory"]["total"]) == ("fits", change["memory"])
        assert after["global_batch_size"] == before["global_batch_size"]


def test_a_change_is_the_mildest_that_fits():
    job = nanotron(8, 4, 0, 8, 4)
    size = plan(job)["changes"][0]["values"]["tokens.micro_batch_size"]
    assert plan(f"{job} --micro_batch_size {2 * size}")["verdict"] != "fits"


def test_when_no_change_helps():
    text = output("plan", *shlex.split(nanotron(1, 1, 0, 1, 1)))
    assert "No change that plan knows makes it fit these devices." in text


def test_listed_stages_lose_no_layer():
    stages = Stages(3, virtual=2, listed=(21, 20, 20))
    assert [sum(map(len, stages.spans(61, stage))) for stage in range(3)] == [21, 20, 20]
