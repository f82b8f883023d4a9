# ruff: noqa: E501
import json
from pathlib import Path

import pytest
import yaml

from helpers import ROOT, SHARED, flat, needs_shared, output, refusal, run, write
from runcard import load
from runcard.systems import nanotron

EXAMPLE = ["--config", "nanotron.yaml"]


def edited(old, new):
    text = (ROOT / "configs/nanotron.yaml").read_text()
    assert old in text
    return ["--config", write("n.yaml", text.replace(old, new, 1))]


def test_the_dump_keeps_nanotrons_form():
    text = output(*EXAMPLE, "--checkpoints_path", "s3://bucket/${SCRATCH}", "--lighteval", "{}")
    data = flat(yaml.safe_load(text))
    assert (data["general.run"], data["checkpoints.checkpoints_path"]) == (
        "llama_%date_%jobid",
        "s3://bucket/${SCRATCH}",
    )
    assert not [key for key in data if key.endswith(("type", "eval_config_override")) and key != "model.dtype"]
    assert output("--config", write("again.yaml", text)) == text
    assert output("--config", write("short.yaml", output("--config", "again.yaml", "--changed"))) == text


def test_minicpm_built_in_python():
    with pytest.warns(UserWarning, match="recompute_granularity is no longer used"):
        layout = nanotron.ParallelismArgs(1, 1, 1, "1f1b", "REDUCE_SCATTER", True, recompute_granularity="selective")
    config = nanotron.Config(
        general=nanotron.GeneralArgs(project="openbmb", run="MiniCPM-2B-dpo-bf16", seed=42, step=0),
        parallelism=layout,
        model=nanotron.ModelArgs(init_method=nanotron.RandomInit(std=0.025), model_config=nanotron.MiniCPMConfig()),
        tokenizer=nanotron.TokenizerArgs("openbmb/MiniCPM-2B-dpo-bf16"),
        data=None,
    )
    config.save_as_yaml("m.yaml")
    assert load(nanotron.Config, "m.yaml") == load(nanotron.Config, "nanotron_minicpm.yaml") == config
    assert (config.parameters, config.parameters_without_embeddings) == (2_724_880_896, 2_724_880_896 - 122753 * 2304)


def test_older_keys_load_and_dump_in_todays_form():
    data = yaml.safe_load((ROOT / "configs/nanotron.yaml").read_text())
    data["optimizer"] |= data["optimizer"].pop("optimizer_factory")
    del data["optimizer"]["name"], data["data_stages"]
    data["parallelism"]["recompute_granularity"] = "selective"
    data["data"] = {"dataset": {"dataset_folder": {"a": 0.75, "b": 0.25}}}
    status, out, err = run("--config", write("old.yaml", yaml.safe_dump(data)))
    assert status == 0
    assert [line.split(": ", 2)[2] for line in err.splitlines()] == [
        "data: is now data_stages.0.data",
        "data_stages.0.data.dataset.dataset_folder: is now a list, with the weights in dataset_weights",
        *(
            f"optimizer.{key}: is now optimizer.optimizer_factory.{key}"
            for key in ("adam_beta1", "adam_beta2", "adam_eps", "torch_adam_is_fused")
        ),
        "parallelism.recompute_granularity: is no longer used, and is ignored; recompute_layer: true recomputes whole layers",
    ]
    assert "dataset_folder: [a, b]\n      dataset_weights: [0.75, 0.25]\n" in out
    assert output("--config", write("new.yaml", out)) == out


def test_a_side_projects_model_is_kept_and_not_counted():
    text = "general: {project: p}\nparallelism: {dp: 2, pp: 1, tp: 3}\ndoremi: {names: [a]}\n"
    text += "model: {init_method: {std: 1}, model_config: {is_mamba_config: true, d_model: 8}}"
    arguments = ["--config", write("m.yaml", text)]
    assert "m.yaml:3: doremi: unknown key" in refusal(*arguments)
    out = run(*arguments, "--allow-unknown", "--model.model_config.d_model", "16").out
    assert yaml.safe_load(out)["model"]["model_config"] == {"is_mamba_config": True, "d_model": 16}
    assert yaml.safe_load(out)["doremi"] == {"names": ["a"]}
    assert "cannot be counted" in refusal(*arguments, "--allow-unknown", "--get", "parameters")
    assert "head_dim may change the count" in refusal(
        *edited("    vocab", "    head_dim: 8\n    vocab"), "--allow-unknown", "--get", "parameters"
    )


def test_only_a_null_may_be_written_over():
    assert output(*edited("logging:", "logging: null\nlogging:"), "--get", "logging.log_level") == "info\n"
    assert refusal(*edited("  tp: 2", "  tp: 1\n  tp: 2")) == "n.yaml:9: parallelism.tp: duplicate key, also on line 8"


@pytest.mark.parametrize("family", ["qwen2", "qwen2_moe", "mixtral", "minicpm", "llama"])
def test_a_config_json_sets_the_model(family):
    file = ["--config", write("config.json", json.dumps({"model_type": family, "decoder_sparse_step": 2}))]
    assert output(*EXAMPLE, *file, "--get", "parameters") == output(*file, "--get", "parameters")


def test_a_model_that_nanotron_lacks():
    assert "config.json:1: nanotron has no model for gpt2" in refusal(
        *EXAMPLE, "--config", write("config.json", '{"model_type": "gpt2"}')
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("hidden_size", "hiden_size", "n.yaml:16: model.model_config.hiden_size: unknown key; did you mean model.model_config.hidden_size?"),
        ("tp: 2", "tp: two", 'n.yaml:8: parallelism.tp: "two" is not a whole number'),
        ("  project: pretraining\n", "", "n.yaml:2: general.project: is required; set it in a file or with --general.project"),
        ("tp: 2", "tp: 8", "parallelism.tp (8, n.yaml:8) must divide model.model_config.num_key_value_heads (4, n.yaml:20); try 4"),
        ("pp: 1", "pp: 4", "tokens.batch_accumulation_per_replica (2, n.yaml:33) must be at least parallelism.pp (4, n.yaml:7) - 1 for the 1f1b schedule; try 3"),
        ("step: 1", "step: 2", "n.yaml:53: data_stages.0.start_training_step: one of the stages must have start_training_step: 1"),
        ("adam_eps", "adam_esp", "n.yaml:35: optimizer.optimizer_factory.adam_eps: is required; set it in a file or with --optimizer.optimizer_factory.adam_eps\nn.yaml:39: optimizer.optimizer_factory.adam_esp: unknown key; did you mean optimizer.optimizer_factory.adam_eps?"),
    ],
)  # fmt: skip
def test_problems(old, new, message):
    assert refusal(*edited(old, new)) == message


def test_what_nanotron_runs_is_not_refused():
    assert output(*EXAMPLE, "--pp", "3", "--vocab_size", "50257", "--get", "devices") == "24\n"
    assert output(*EXAMPLE, "--pp", "5", "--pp_engine", "afab", "--get", "devices") == "40\n"
    assert run(*EXAMPLE, "--expert_parallel_size", "2", "--get", "devices")[:2] == (0, "8\n")
    assert run(*EXAMPLE, "--context_parallel_size", "3").status == 0
    assert "try 2046 or 2052" in refusal(*EXAMPLE, "--context_parallel_size", "3", "--_attn_implementation", "ring")


@needs_shared
def test_recorded_examples():
    for name, recorded in json.loads((SHARED / "data/nanotron/expected.json").read_text())["files"].items():
        path = SHARED / "data/nanotron" / name
        arguments = ["--config", path, *["--allow-unknown"] * any(word in name for word in ("doremi", "mamba", "moe/"))]
        status, out, err = run(*arguments)
        assert status == 0, err
        if recorded["accepted_by_nanotron"]:
            assert [line for line in err.splitlines() if ", by a bug at " not in line] == []
            assert flat(yaml.safe_load(Path(path).read_text())).keys() <= flat(yaml.safe_load(out)).keys()
        assert f"# devices: {recorded['world_size']}\n" in out
        assert f"# global_batch_size: {recorded['global_batch_size']}\n" in out
        assert f"# parameters: {recorded['parameters'] or 'unknown'} (" in out


@needs_shared
@pytest.mark.filterwarnings("ignore:recompute_granularity")
def test_the_reference_script_runs_with_its_imports_changed():
    source = (SHARED / "seeds/nanotron_minicpm.txt").read_text()
    source = source.replace("nanotron.config", "runcard.systems.nanotron").replace(
        "nanotron.logging", "runcard.systems.nanotron"
    )
    exec(source, {"__name__": "__main__", "__file__": "minicpm.py"})
    assert output("--config", "minicpm.yaml") == output("--config", "nanotron_minicpm.yaml")
