"""runcard's `${env:NAME}` in a file that a framework reads, which takes it for the value itself."""

import pytest
import yaml

import runcard
from helpers import run, write

VLLM = "model: a/b\nenforce-eager: true\nmax-num-seqs: 8\n"
LLAMAFACTORY = "model_name_or_path: a/b\ntemplate: qwen\nfinetuning_type: lora\n"


def found(name):
    (file,) = runcard.check(name)["files"]
    return [(one["code"], one["message"]) for one in file["problems"]]


@pytest.mark.parametrize(
    ("text", "start", "advice"),
    [
        (VLLM + "api-key: ${env:KEY}", "api-key: vLLM", "set the variable VLLM_API_KEY, which vLLM reads"),
        (VLLM + "api_key: [a, '${env:KEY}']", "api_key.1: vLLM", "set the variable VLLM_API_KEY, which vLLM reads"),
        (VLLM + "host: node-${env:RANK,0}", "host: vLLM", "write the value itself"),
        (VLLM + "hf-overrides: {api_key: '${env:A}'}", "hf-overrides.api_key: vLLM", "write the value itself"),
        (VLLM + """hf-overrides: '{"a": "${env:A}"}'""", "hf-overrides: vLLM", "write the value itself"),
        (LLAMAFACTORY + "hf_hub_token: ${env:T}", "hf_hub_token: LLaMA-Factory", "HF_TOKEN, which LLaMA-Factory reads"),
    ],
)
def test_it_is_reported_once(text, start, advice):
    ((code, message),) = found(write("a.yaml", text))
    assert code == "misread-value"
    assert message.startswith(f"{start} does not resolve ${{env:...}}, and takes this text as it is; ")
    assert message.endswith(advice)


def test_it_blocks_and_the_file_still_loads():
    name = write("a.yaml", VLLM + "host: ${env:HOST}")
    assert run("check", name).status == 2
    status, out, err = run(name)
    assert (status, yaml.safe_load(out)["host"], err.startswith("warning: ")) == (0, "${env:HOST}", True)


@pytest.mark.parametrize("format", ["text", "json"])
def test_no_secret_is_quoted(format):
    status, out, err = run("check", write("a.yaml", VLLM + "api-key: ${env:KEY,hunter2}"), "--format", format)
    assert (status, "hunter2" in out + err) == (2, False)


@pytest.mark.parametrize("value", ["${HOST}", "${oc.env:HOST}", "$${env:HOST}", "env:HOST"])
def test_other_text_passes(value):
    assert found(write("a.yaml", f"{LLAMAFACTORY}output_dir: {value}")) == []


@pytest.mark.parametrize(
    ("text", "code"),
    [
        (VLLM + "seed: ${env:SEED}", "invalid-value"),
        (VLLM + "seed: ['${env:SEED}']", "invalid-value"),
        ("logging_steps: 1\nreport_to: none\nzq: ${env:A}", "unknown-key"),
    ],
)
def test_a_value_that_is_refused_or_never_read_has_no_second_problem(text, code):
    assert [code for code, _ in found(write("a.yaml", text))] == [code]


def test_the_words_of_a_script_and_of_a_flag_are_not_meant():
    script = """vllm serve a/b --host '${env:A}' --hf-overrides '{"a": "${env:A}"}'"""
    assert found(write("a.sh", script)) == []
    assert run("check", write("a.yaml", VLLM), "--host", "${env:A}").status == 0
