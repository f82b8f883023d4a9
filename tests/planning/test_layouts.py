"""Sized and virtual stages, sequence parallelism, the experts' grid, and the search among them."""

import json
import os
import pty
import subprocess
import sys

import pytest

import runcard
from helpers import ROOT, output, refusal, run, write
from runcard.systems.llm import LLMConfig

BASE = ["--config", str(ROOT / "configs/base.yaml")]
LLAMA_405B = {
    "model_type": "llama", "num_hidden_layers": 126, "hidden_size": 16384, "intermediate_size": 53248,
    "num_attention_heads": 128, "num_key_value_heads": 8, "vocab_size": 128256,
}  # fmt: skip


def codes(flags, *files):
    report = run("check", *(files or BASE[1:]), *flags.split(), "--format", "json")
    return [f"{found['code']} {found['severity']}" for found in json.loads(report.out)["files"][0]["problems"]]


def plan(flags):
    return json.loads(run("plan", *BASE, *flags.split(), "--format", "json").out)


def test_the_published_layouts():
    llama = write("llama/config.json", json.dumps(LLAMA_405B))
    layout = "--tensor_parallel 8 --pipeline_parallel 16 --data_parallel 128 --global_batch_size 2048"
    assert refusal("--config", llama, *layout.split()).endswith(
        "try 14 or 18, or set execution.first_stage_layers 7 and execution.last_stage_layers 7"
    )
    assert codes(f"{layout} --first_stage_layers 7 --last_stage_layers 7 --sequence_parallel", llama) == []
    deepseek = write("deepseek/config.json", '{"model_type": "deepseek_v3"}')
    layout = "--pipeline_parallel 16 --expert_parallel 64 --data_parallel 128 --zero_stage 1 --last_stage_layers 1"
    assert codes(layout, deepseek) == []


@pytest.mark.parametrize(
    ("flags", "found"),
    [
        ("--pipeline_parallel 4 --first_stage_layers 7", "layers-not-divided error"),
        ("--pipeline_parallel 4 --last_stage_layers 32", "layers-not-divided error"),
        ("--first_stage_layers 16 --last_stage_layers 16", "layers-not-divided error"),
        ("--pipeline_parallel 2 --virtual_stages 3", "virtual-stages-not-divided error"),
        ("--virtual_stages 2", "no-pipeline error"),
        ("--pipeline_parallel 4 --virtual_stages 2 --global_batch_size 12", "pipeline-not-filled error"),
        ("--pipeline_parallel 4 --virtual_stages 2 --steps 1", "pipeline-not-filled error"),
        ("--sequence_parallel --sequence_length 2046", "sequence-not-divided error"),
        ("--sequence_parallel --context_parallel 2 --sequence_length 2044", "sequence-not-divided error"),
        ("--experts.number 8 --steps 1 --sequence_length 2046", "sequence-not-divided error"),
        ("--experts.number 8 --steps 1 --sequence_parallel false", "needs-setting error"),
        ("--sequence_parallel --tensor_parallel 1", "setting-ignored warning"),
        ("--experts.number 8 --expert_parallel 8", "expert-grid-not-divided error"),
        ("--experts.size 770", "expert-size-not-divided error"),
        ("--experts.shared 1 --shared_size 770", "expert-size-not-divided error"),
        ("--expert_tensor_parallel 2", "no-experts warning"),
        ("--family llama --hidden_size 1536 --heads 24 --tensor_parallel 3", "mlp-not-divided error"),
        ("--kv_heads 2", "kv-heads-repeated warning"),
        ("--zero_stage 2 --pipeline_parallel 2", "zero-with-pipeline warning"),
        ("--rotary_dim 999", "rotary-not-in-head error"),
        ("--rotary_dim 21", "rotary-not-in-head error"),
        ("--rotary_dim 82", "rotary-not-in-head error"),
        ("--head_dim 16", "rotary-not-in-head error"),
        ("--learning_rate 3e4", "large-rate warning"),
        ("--rotary_dim 80 --kv_heads 4 --zero_stage 1 --pipeline_parallel 2 --learning_rate 0.9", ""),
        ("--rotary_dim null --head_dim 16", ""),
        ("--family gpt2 --rotary_dim 999", ""),
        ("--experts.number 8 --expert_parallel 8 --expert_tensor_parallel 1", ""),
        ("--experts.number 8 --sequence_parallel false --sequence_length 2046", ""),
        ("--pipeline_parallel 2 --first_stage_layers 12 --last_stage_layers 20 --virtual_stages 4", ""),
    ],
)
def test_rules(flags, found):
    assert ",".join(codes(flags)) == found


def test_a_new_rule_only_warns_where_a_release_loaded_the_config():
    with pytest.warns(UserWarning, match="try execution.expert_tensor_parallel 1$"):
        config = runcard.load(LLMConfig, BASE[1], overrides={"model.experts.number": 8, "execution.expert_parallel": 8})
    assert config.devices == 8


def test_memory_follows_the_stages():
    """A layer of base.yaml has 12 h^2 + 13 h parameters, and an embedding 50,280 h, at 2 bytes each."""
    layer, embedding = 2 * (12 * 2560**2 + 13 * 2560), 2 * 50280 * 2560
    sized = plan("--tensor_parallel 1 --pipeline_parallel 3 --first_stage_layers 20 --last_stage_layers 2")
    assert (sized["stage"], sized["memory"]["weights"]) == (0, 20 * layer + embedding)
    sized = plan("--tensor_parallel 1 --pipeline_parallel 3 --first_stage_layers 2 --last_stage_layers 2")
    assert (sized["stage"], sized["memory"]["weights"]) == (1, 28 * layer)


def test_virtual_stages_keep_more_activations():
    """Korthikanti et al. (2022) give the first stage 1 + (p - 1) / (p v) times as many."""
    flags = "--pipeline_parallel 4 --global_batch_size 64"
    plain, interleaved = (plan(f"{flags} --virtual_stages {v}")["memory"]["activations"] for v in (1, 2))
    assert interleaved / plain == pytest.approx(1 + 3 / 8)


def test_sequence_and_expert_parallelism_in_memory():
    assert plan("--steps 1 --sequence_parallel")["memory"]["activations"] < plan("--steps 1")["memory"]["activations"]
    flags = "--experts.number 8 --expert_parallel 2 --expert_tensor_parallel"
    whole, halved = (plan(f"{flags} {size}")["memory"]["weights"] for size in (1, 2))
    assert whole - halved == 2 * 32 * 8 * (8 * 2560**2 + 5 * 2560) // 4


@pytest.mark.parametrize(
    "flags",
    [
        "",
        "--pipeline_parallel 3 --last_stage_layers 2",
        "--pipeline_parallel 2 --virtual_stages 2 --global_batch_size 144",
        "--experts.number 8",
    ],
)
def test_every_listed_layout_passes_check_and_uneven_ones_are_listed(flags):
    rows = plan(f"{flags} --devices 12")["layouts"]
    assert {1, 3, 6} <= {row["layout"]["pipeline"] for row in rows}
    for row in rows:
        assert codes(f"{flags} {row['flags']}") == []


def test_the_search_finds_the_same_layouts_where_it_must_ask_about_each():
    asked = write("refers.yaml", "model: {seed: '${model.layers}'}")
    assert plan("--devices 120")["layouts"] == plan(f"--devices 120 --config {asked}")["layouts"]
    follows = write("follows.yaml", "model: {layers: '${execution.pipeline_parallel * 2}'}")
    assert 60 in {row["layout"]["pipeline"] for row in plan(f"--devices 60 --config {follows}")["layouts"]}


def test_an_ignored_rule_refuses_no_layout():
    assert 3 in {
        row["layout"]["tensor"] for row in plan("--devices 6 --hidden_size 3072 --ignore heads-not-divided")["layouts"]
    }


def test_a_terminal_gets_ten_layouts():
    def on_a_terminal(*options):
        ours, theirs = pty.openpty()
        command = [sys.executable, ROOT / "run.py", "plan", *BASE, "--devices", "8", *options]
        subprocess.run(command, stdout=theirs, check=True, timeout=60)
        os.close(theirs)
        with open(ours, "rb", buffering=0) as screen:
            return screen.read(100_000).decode()

    assert output("plan", *BASE, "--devices", "8").count("--execution.data_parallel") == 20
    shown = on_a_terminal()
    assert (shown.count("--execution.data_parallel"), "and 10 more; --all lists them" in shown) == (10, True)
    assert on_a_terminal("--all").count("--execution.data_parallel") == 20
