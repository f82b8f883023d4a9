"""A script's flags are judged by the parser of the program that it starts."""

import json
import shlex
import sys
import textwrap

import pytest
from generated_programs import generate

import runcard
from helpers import ROOT, output, run, write

VERDICTS = json.loads((ROOT / "tests/fixtures/parser_verdicts.json").read_text())
ARGPARSE = "import argparse\nparser = argparse.ArgumentParser()\nparser.add_argument('--steps', type=int)\n"
TRAINER = """
    from dataclasses import dataclass, field
    from typing import Optional
    import transformers

    @dataclass
    class Data:
        data_path: str
        lazy: bool = True
        lora_r: Optional[int] = field(default=None, metadata={"help": "The rank.", "aliases": ["--rank"]})

    @dataclass
    class Training(transformers.TrainingArguments):
        per_device_train_batch_size: int = 3

    def main():
        data, training = transformers.HfArgumentParser((Data, Training)).parse_args_into_dataclasses()

    if __name__ == "__main__":
        main()
"""


def checked(program, words, launcher="python"):
    write("train.py", textwrap.dedent(program))
    write("job.sh", f"{launcher} train.py {words}\n")
    return runcard.check("job.sh")["files"][0]


def said(program, words):
    return [f"{problem['severity']}: {problem['message']}" for problem in checked(program, words)["problems"]]


@pytest.mark.parametrize("library", range(10))
def test_verdicts_are_those_of_the_real_parsers(library, tmp_path, monkeypatch):
    agreed = lines = 0
    for seed in range(library, len(VERDICTS), 10):
        program = generate(seed)
        (tmp_path / str(seed)).mkdir()
        monkeypatch.chdir(tmp_path / str(seed))
        for name, text in program.files.items():
            write(name, text)
        for number, words in enumerate(program.lines):
            write(f"{number:02}.sh", shlex.join(["python", "main.py", *words]))
        for file, verdict in zip(runcard.check(".")["files"], VERDICTS[str(seed)], strict=True):
            assert file["passed"] or verdict == "-", (seed, file)
            agreed += file["passed"] == (verdict == "+")
            lines += 1
    assert agreed >= 0.9 * lines


def test_a_typo_is_an_error_with_its_place_and_the_right_name():
    file = checked(ARGPARSE + "parser.parse_args()", "\\\n  --stpes 3")
    (problem,) = file["problems"]
    assert problem["message"] == "train.py takes no --stpes; did you mean --steps?"
    assert (problem["severity"], problem["line"], problem["column"], problem["end_column"]) == ("error", 2, 3, 10)
    assert checked(ARGPARSE + "parser.parse_args()", "--ste 3")["coverage"] == "full"


@pytest.mark.parametrize(
    ("code", "words", "expected"),
    [
        ("", "--steps 1.5", 'error: --steps: expected an integer, found "1.5"'),
        ("", "--steps", "error: --steps needs a value"),
        ("", "--steps ${N:-}", "warning: --steps needs a value, and its variable is empty"),
        ("", "--steps 1 2", 'error: unexpected argument "2"; --steps takes no more values'),
        ("", "--steps 1 --steps 2", "warning: --steps is given again at job.sh:1, so 1 is not used"),
        ("", "--steps 1 \\ \n", "error: a blank follows a backslash"),
        ("parser.add_argument('--stop')", "--st 1", "error: --st could be --steps or --stop"),
        ("parser.add_argument('--data', required=True)", "--steps 1", "error: train.py needs --data"),
        ("parser.add_argument('data')", "--steps 1", "error: train.py needs data"),
        ("parser.add_argument('--o', choices=['adam', 'sgd'])", "--o adm", "error: --o: expected one of adam, sgd"),
        (
            "parser.add_argument('--hf_token', type=int)",
            "--hf_token abc",
            'error: --hf_token: expected an integer, found "*',
        ),
        ("parser.add_argument('--fast', action='store_true')", "--fast=1", "error: --fast takes no value"),
        (
            "parser.add_subparsers().add_parser('fit')",
            "fitt",
            'error: train.py has no command "fitt"; did you mean fit',
        ),
        (
            "group = parser.add_mutually_exclusive_group()\nfor name in 'ab':\n    group.add_argument('--' + name)",
            "--a 1 --b 2",
            "error: --b cannot be given with --a",
        ),
    ],
)
def test_what_argparse_refuses(code, words, expected):
    (message,) = said(f"{ARGPARSE}{code}\nparser.parse_args()", words)
    assert message.startswith(expected)


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("", "--steps $N"),
        ("", "--steps=-1"),
        ("parser.add_argument('--data', required=True)", '--steps 1 "$@"'),
        ("parser.add_argument('--local_rank', required=True)", "--steps 1"),
        ("parser.add_argument('-n', type=int); parser.add_argument('-v', action='count')", "-n8 -vvv"),
        ("parser.add_argument('--x', action=argparse.BooleanOptionalAction)", "--no-x"),
        ("parser.add_argument('--x', action='append')", "--x 1 --x 2"),
        ("parser.add_argument('--x', action=Own)", "--x 1 2 3"),
        ("parser.add_argument('--x', type=str.lower, choices=['a'])", "--x A"),
        ("parser.add_argument('--x')", "--x '-a b'"),
        ("parser.add_argument('rest', nargs=argparse.REMAINDER)", "cmd --any thing"),
        ("if gpu(): parser.add_argument('--x', required=True)", "--steps 1"),
        ("if gpu(): parser.add_argument('--x', type=int)\nelse: parser.add_argument('--x')", "--x a"),
        ("KINDS = {}\nparser.add_argument('--x', choices=KINDS)", "--x a"),
        ("KINDS = ['b']\ndef add(kind):\n    KINDS.append(kind)\nparser.add_argument('--x', choices=KINDS)", "--x a"),
        ("parser.add_argument('--x', required=True).required = False", "--steps 1"),
        ("pre = argparse.ArgumentParser(); pre.add_argument('--c'); pre.parse_args([])", "--steps 1"),
    ],
)
def test_what_argparse_takes(code, words):
    assert said(f"{ARGPARSE}{code}\nparser.parse_args()", words) == []


@pytest.mark.parametrize(
    "ending",
    [
        "parser.parse_known_args()",
        "import absent\nabsent.add_flags(parser)\nparser.parse_args()",
        "import absent\nparser = absent.add_flags(parser)\nparser.parse_args()",
        "for name in names():\n    parser.add_argument(name)\nparser.parse_args()",
        "i = 0\nwhile more():\n    parser.add_argument(f'--x{i}')\n    i += 1\nparser.parse_args()",
        "import sys\nsys.argv = cleaned()\nparser.parse_args()",
        "import sys\nsys.argv.remove('--other')\nparser.parse_args()",
        "parser.parse_args(cleaned())",
        "plugins.append(parser)\nparser.parse_args()",
        "def main():\n    each(lambda name: parser.add_argument(name))\nmain()\nparser.parse_args()",
        "exec(text())\nparser.parse_args()",
    ],
)
def test_an_incomplete_reading_gives_at_most_a_warning_and_says_so(ending):
    file = checked(ARGPARSE + ending, "--stpes 1 --other 2")
    assert [problem["severity"] for problem in file["problems"]] == ["warning"]
    assert file["coverage"] == "partial"
    assert any(reason.startswith("its program may take more flags") for reason in file["not_checked"])


def test_words_that_one_parser_leaves_for_the_next():
    program = ARGPARSE + "pre = argparse.ArgumentParser()\npre.add_argument('--c')\n"
    program += "known, rest = pre.parse_known_args()\nparser.parse_args(rest)"
    assert said(program, "--c 1 --steps 2") == []
    assert said(program, "--d 1") == ["error: train.py takes no --d"]


def test_a_module_is_followed_through_packages_and_relative_imports():
    write("src/lab/__init__.py", "from .options import *")
    write("src/lab/options.py", ARGPARSE)
    write("src/lab/extra.py", "from lab import parser\nparser.add_argument('--extra')")
    write("src/lab/cli/__main__.py", "from .. import extra, parser\nparser.parse_args()")
    write("scripts/job.sh", "torchrun -m lab.cli --extra 1 --stepz 2")
    (problem,) = runcard.check("scripts/job.sh")["files"][0]["problems"]
    assert (problem["severity"], problem["message"]) == ("error", "lab.cli takes no --stepz; did you mean --steps?")


def test_an_installed_program_and_an_installed_helper_are_read(tmp_path_factory, monkeypatch):
    packages = tmp_path_factory.mktemp("packages")
    write(packages / "tool/__init__.py", "def add_flags(parser):\n    parser.add_argument('--zero')\n    return parser")
    write(packages / "tool/train.py", ARGPARSE + "from tool import add_flags\nadd_flags(parser).parse_args()")
    monkeypatch.setattr("sys.path", [*sys.path, str(packages)])
    write("job.sh", "python -m tool.train --zero 1 --zreo 1")
    assert "takes no --zreo; did you mean --zero?" in run("check", "job.sh").err
    program = ARGPARSE + "import tool\ntool.add_flags(parser).parse_args()"
    assert said(program, "--zero 1 --other 1") == ["error: train.py takes no --other"]


def test_of_two_files_of_one_name_the_one_that_fits_is_meant():
    write("train.py", ARGPARSE + "parser.parse_args()")
    write("chat/train.py", ARGPARSE + "parser.add_argument('--chat')\nparser.parse_args()")
    write("chat/job.sh", "python train.py --chat 1")
    assert run("check", "chat/job.sh").status == 0


def test_a_file_of_the_same_name_in_another_folder_is_not_the_program():
    write("train.py", ARGPARSE + "parser.parse_args()")
    write("job.sh", "cd $OTHER_PROJECT\npython train.py --a 1 --b 2 --c 3")
    assert runcard.check("job.sh")["files"][0]["coverage"] == "none"


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("--data_path d --no_lazy --rank 4 --bf16 --learning-rate 1e-4", None),
        ("--data_paht d", "error: train.py takes no --data_paht; did you mean --data_path?"),
        ("--data_path d --lerning_rate 1", "error: train.py takes no --lerning_rate; did you mean --learning_rate?"),
        ("--data_path d --packing", "error: train.py takes no --packing"),
        ("--data_path d --lazy maybe", 'error: --lazy: expected true or false, found "maybe"'),
        ("--data_path d --max_steps x", 'error: max_steps: "x" is not an integer'),
        ("--data_path d --per_device_train_batch_size x", "error: --per_device_train_batch_size: expected an integer"),
        ("--data_path d --evaluation_strategy steps --eval_steps 5", "warning: evaluation_strategy: transformers"),
        ("--bf16", "error: train.py needs --data_path"),
    ],
)
def test_dataclasses_beside_trainers_arguments(words, expected):
    messages = said(TRAINER, words)
    assert [message[: len(expected or "")] for message in messages] == [expected] * bool(expected)


def test_a_programs_own_default_reaches_computed_values_and_rules():
    checked(TRAINER, "--data_path d --deepspeed ds.json", "torchrun --nproc_per_node 2")
    write("ds.json", '{"train_micro_batch_size_per_gpu": "auto"}')
    assert output("--config", "job.sh", "--get", "global_batch_size") == "6\n"
    write("ds.json", '{"train_micro_batch_size_per_gpu": 3}')
    assert run("check", "job.sh").status == 0
    write("ds.json", '{"train_micro_batch_size_per_gpu": 8}')
    assert "files-disagree" in run("check", "job.sh").err


def test_a_subclass_that_reads_a_file_first_has_that_file_checked():
    program = textwrap.dedent(TRAINER).replace(
        "def main():",
        "class Own(transformers.HfArgumentParser):\n    def parse(self):\n        if sys.argv[1].endswith('.yaml'):\n"
        "            return self.parse_yaml_file(sys.argv[1])\n        return self.parse_args_into_dataclasses()\n"
        "def main():",
    )
    program = program.replace(
        "transformers.HfArgumentParser((Data, Training)).parse_args_into_dataclasses", "Own((Data, Training)).parse"
    )
    recipe = "output_dir: out\nnum_train_epochs: 1\nlogging_steps: 1\nsave_steps: 5\nbf16: true\ndata_path: d\n"
    write("run.yaml", recipe)
    assert said(program, "run.yaml --rank=2") == []
    write("run.yaml", recipe + "lazyy: true\n")
    assert said(program, "run.yaml") == ["error: lazyy: unknown key; did you mean lazy?"]


def test_a_program_of_trls_has_that_trainers_defaults():
    program = "from trl import RLOOConfig, TrlParser\nTrlParser(RLOOConfig).parse_args_and_config()"
    words = "--per_device_train_batch_size 2 --gradient_accumulation_steps 1 --max_completion_length 9"
    assert checked(program, words, "torchrun --nproc_per_node 1")["problems"] == []
    assert not checked(program.replace("RLOO", "GRPO"), words, "torchrun --nproc_per_node 1")["passed"]


def test_a_parser_of_its_own_is_not_held_to_the_rules_of_a_framework_with_the_same_flags():
    program = ARGPARSE + "for name in ['save_steps', 'logging_steps', 'lr_scheduler_type']:\n"
    program += "    parser.add_argument(f'--{name}')\nparser.parse_args()"
    assert said(program, "--save_steps never --logging_steps -1 --lr_scheduler_type mine") == []
    write("ds.json", '{"train_micro_batch_size_per_gpu": 1}')
    program = program.replace("'save_steps'", "'deepspeed', 'save_steps'")
    assert said(program, "--save_steps 1 --deepspeed ds.json") == []


def test_a_modules_own_folder_does_not_hide_its_package():
    write("hpc/hpc.py", "")
    write("hpc/flags.py", ARGPARSE)
    write("hpc/launch.py", "from hpc.flags import parser\nparser.parse_args()")
    write("job.sh", "python -m hpc.launch --stpes 1")
    assert run("check", "job.sh").status == 2


def test_a_programs_defaults_are_not_those_of_a_file_beside_its_flags():
    write("ds.json", '{"train_batch_size": 8, "train_micro_batch_size_per_gpu": 4}')
    program = ARGPARSE + "parser.add_argument('--gradient_accumulation_steps', type=int, default=1)\n"
    program += "parser.add_argument('--deepspeed_config')\nparser.parse_args()"
    assert checked(program, "--deepspeed_config ds.json", "torchrun --nproc_per_node 1")["problems"] == []


def test_a_programs_own_defaults_reach_its_plan():
    write("small/config.json", '{"model_type": "gpt2"}')
    program = (
        "import trl\nclass Own(trl.SFTConfig):\n    model_name_or_path: str = './small'\n    max_length: int = {}\n"
    )
    program += "    gradient_checkpointing: bool = False\ntrl.TrlParser(Own).parse_args_and_config()"
    plans = []
    flags = "--model_name_or_path ./small --max_length 300 --gradient_checkpointing false"
    for default, words in ((300, "--seed 1"), (600, "--seed 1"), (600, flags)):
        checked(program.format(default), words, "torchrun --nproc_per_node 2")
        plans.append(output("plan", "job.sh", "--gpu", "H100"))
    assert plans[0] == plans[2] != plans[1]
