"""Holds the examples of nanotron's rules against the recorded runs of its trainer, from which most are drawn."""

import json
from pathlib import PurePosixPath

import rule_examples as examples

from runcard.systems.registry import system_named

RUNS = examples.read_lines(examples.ROOT / "tests/fixtures/nanotron/verdicts.jsonl")
DEATHS = {json.dumps(run["changes"], sort_keys=True): run["dies_at"] for run in RUNS}
RULES = {rule.id_in("nanotron"): rule for rule in system_named("nanotron").rules}
# The recorded runs of these rules died in another file than the one that has the cause.
DIES_ELSEWHERE = {
    "nanotron/kv-heads-not-divided": "config.py",  # It meets the simpler case of more devices than KV heads first.
    "nanotron/vocab-size-from-dataset": "base.py",  # The -1 that nothing replaced becomes a tensor's size.
    "nanotron/bug-first-weights": "parametrization.py",  # The Llama hands it the wrong section.
}


def changes_of(line, side):
    fields = examples.input_of(line, side)
    changes = fields.get("set", {}) | dict.fromkeys(fields.get("unset", ()), "<absent>")
    return json.dumps(changes, sort_keys=True)


def test_a_recorded_run_dies_at_the_rules_source_and_its_mend_trains():
    drawn = 0
    for line in examples.read_lines(examples.FOLDER / "nanotron.jsonl"):
        breaks, holds = changes_of(line, "breaks"), changes_of(line, "holds")
        if breaks not in DEATHS or holds not in DEATHS:
            continue
        rule = RULES[line["rule"]]
        if rule.level in ("error", "blocks") or rule.code.startswith("bug-"):
            file = DIES_ELSEWHERE.get(line["rule"], PurePosixPath(rule.source.partition(":")[0]).name)
            assert str(DEATHS[breaks]).partition(":")[0] == file, line["rule"]
        else:
            assert DEATHS[breaks] is None, line["rule"]
        assert DEATHS[holds] is None or rule.name == "raw-text-needs-tokenizer", line["rule"]  # Raw text has a bug.
        drawn += 1
    assert drawn >= 55
