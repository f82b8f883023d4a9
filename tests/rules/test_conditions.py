"""A condition has Python's meaning, or is refused. A rule's id is taken wherever a code is."""
# ruff: noqa: E501

import pytest

import runcard
from checked import rules_broken
from helpers import refusal, run, write
from runcard.rules.conditions import Condition
from runcard.systems import system_class


@pytest.fixture
def view():
    return runcard.load(system_class("trainer"), {"max_steps": 5, "seed": 0, "report_to": ["none"]}).view


@pytest.mark.parametrize(
    "text",
    [
        "0 < max_steps < 9", "0 < max_steps < 5", "5 < max_steps < 9", "1 <= 2 < max_steps != 6", "6 > max_steps",
        "5 >= max_steps", "5 == max_steps", "6 <= max_steps", "max_steps is None", "max_steps is not None",
        "run_name is None", "seed is None", "seed is False", "max_steps > -1", "-5 == max_steps", "not seed",
        "max_steps % 2 == 1", "max_steps // 2 - 1 == 1", "max_steps * 2 + 1 > 10", "'none' in report_to",
        "'all' not in report_to", "max_steps in (1, 5)", "len(report_to) == 1", "seed or max_steps > 5",
    ],
)  # fmt: skip
def test_it_means_what_python_means(text, view):
    values = {"max_steps": 5, "seed": 0, "run_name": None, "report_to": ["none"]}
    assert Condition(text, view).holds is bool(eval(text, values))


@pytest.mark.parametrize("text", ["run_name < 3", "max_steps % seed == 0", "0 < run_name < 3", "not run_name > 1"])
def test_arithmetic_without_a_number_has_no_answer(text, view):
    assert Condition(text, view).holds is None


@pytest.mark.parametrize(
    "text", ["max_steps / 2 > 1", "abs(max_steps)", "len(seed, seed)", "-max_steps < 0", "seed[0]"]
)
def test_what_it_cannot_mean_is_refused(text, view):
    with pytest.raises(ValueError):
        Condition(text, view)


def test_its_words(view):
    assert Condition("0 < max_steps < 3", view).words("to be") == "{max_steps} to be below 3"
    assert Condition("run_name is not None", view).words("to be") == "{run_name} to be other than null"


def test_ignoring_one_rule_keeps_the_others_of_its_code():
    text = "model_name_or_path: m\ndataset_name: d\nbf16: true\nfp16: true\nload_in_8bit: true\nload_in_4bit: true\nuse_peft: true\n"
    first, second = (broken.split()[1] for broken in rules_broken("a.yaml", text))
    assert f"[{first}] [settings-conflict]\n" in run("check", "a.yaml").err
    assert rules_broken("a.yaml", text, "--ignore", first) == [f"error {second}"]
    assert rules_broken("a.yaml", text, "--ignore", "settings-conflict") == []
    assert rules_broken("a.yaml", text.replace("true\n", f"true  # runcard: ignore[{second}]\n")) == [f"error {first}"]
    assert refusal("check", "a.yaml", "--ignore", first[:-1]).endswith(f"did you mean {first}?")
    write("pyproject.toml", f'[tool.runcard]\nignore = ["{first}"]')
    assert rules_broken("a.yaml", text) == [f"error {second}"]
