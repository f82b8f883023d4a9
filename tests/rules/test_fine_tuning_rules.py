"""What one pair of examples cannot show about the rules of Axolotl and LLaMA-Factory."""

import pytest
import rule_examples as examples

SYSTEMS = ("axolotl", "llamafactory")
LINES = {line["rule"]: line for name in SYSTEMS for line in examples.read_lines(examples.FOLDER / f"{name}.jsonl")}
# The null item is tried alone, since an item of the wrong type may keep the rules from running at all.
ODD_LISTS = ([None], [3, {"name": None}, [None]])
# Rules read these lists through derived values, so no rule names them.
LISTS_BEHIND_DERIVED_VALUES = {
    "axolotl/unknown-adapter": ["plugins"],
    "axolotl/liger-token-scaling-needs-fused-loss": ["plugins"],
    "llamafactory/interleave-probs-match-datasets": ["interleave_probs"],
}


@pytest.fixture(autouse=True)
def common_files():
    examples.copy_common_files()


def problems_of_breaks(rule_id, changes=None, release=None):
    fields = examples.input_of(LINES[rule_id], "breaks")
    fields["set"] = fields.get("set", {}) | (changes or {})
    if release:
        fields["releases"] = {fields["schema"]: release}
    return examples.problems_of(fields)


@pytest.mark.parametrize("name", SYSTEMS)
def test_no_rule_crashes_on_an_odd_item_of_a_list(name):
    system = examples.table_system(name)
    tried = set()
    for rule in system.rules:
        rule_id = rule.id_in(name)
        lists = [key for key in rule.reads if "list" in examples.types_of(system, key)]
        for key in lists + LISTS_BEHIND_DERIVED_VALUES.get(rule_id, []):
            tried.add(key)
            for items in ODD_LISTS:
                problems = problems_of_breaks(rule_id, {key: items})
                assert "internal-error" not in [problem["code"] for problem in problems], (rule_id, key, items)
    assert tried >= {"axolotl": {"datasets", "lora_target_modules"}, "llamafactory": {"fsdp", "report_to"}}[name]


def test_the_keys_of_a_plugin_that_is_not_listed_are_ignored_and_break_no_rule():
    guarded = [rule for rule in examples.table_system("axolotl").rules if "axolotl/integrations/" in rule.source]
    guarded = [rule for rule in guarded if "_parallel/" not in rule.source]  # Those plugins are always loaded.
    assert len(guarded) == 12
    for rule in guarded:
        problems = problems_of_breaks(rule.id_in("axolotl"), {"plugins": []})
        assert {problem["code"] for problem in problems} == {"setting-ignored"}, rule.name


@pytest.mark.parametrize(
    ("name", "is_refused"),
    [
        ("bnb-8-bit-adamw-excludes-tensor-parallel", False),
        ("glm-dsa-context-parallel-excludes-packing", False),
        ("target-parameters-need-plain-init", False),
        ("context-parallel-excludes-eager", True),
        ("size-based-wrap-needs-min-num-params", True),
    ],
)
@pytest.mark.parametrize("release", ["0.18", "0.19"])
def test_older_releases_of_axolotl_are_judged_as_their_validators_judge(release, name, is_refused):
    problems = problems_of_breaks(f"axolotl/{name}", release=release)
    assert any(problem["severity"] == "error" for problem in problems) == is_refused


def test_llamafactory_has_no_rule_of_a_transformers_that_it_cannot_run_with():
    assert "fsdp-config-needs-fsdp" in [rule.name for rule in examples.table_system("trainer").rules]
    assert "fsdp-config-needs-fsdp" not in [rule.name for rule in examples.table_system("llamafactory").rules]
