"""Every code that a problem may have. Once released, a code keeps its name and its meaning."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from ..problems import ConfigError, Origin, closest, printable, problem_at
from ..systems.base import System
from ..systems.registry import system_named, system_names

# The problems that any schema may have.
_ERRORS = {
    "unknown-key": "No field has this key. With --allow-unknown it is a warning.",
    "missing-key": "A field without a default is not set.",
    "duplicate-key": "One file sets a key twice.",
    "invalid-value": "A value is not of its field's type.",
    "out-of-bounds": "A number is outside its field's bounds.",
    "ambiguous-variant": "The keys fit several variants of a union.",
    "unknown-flag": "No field and no option has this flag.",
    "ambiguous-flag": "A flag is the ending of several paths.",
    "unexpected-argument": "A word of the command line belongs to no flag.",
    "bad-reference": "A reference names no field, or leads to itself.",
    "unset-variable": "A reference names an environment variable that is not set.",
    "unreadable-file": "A file is missing, or cannot be read.",
    "not-recognised": "A file is of no system that runcard has. In a folder it is skipped.",
    "bad-syntax": "A file is not valid in its format.",
    "bad-extends": "A file under `extends` is missing, or extends itself.",
    "bad-include": "An included file is missing, or includes itself.",
    "bad-preset": "No preset is chosen, or one that the file lacks.",
    "over-limit": "A config is too large or too deep.",
    "unknown-model": "A config.json describes a model that cannot be counted or run.",
    "custom-rule": "A class's own validate() or constructor refuses the values.",
    "unknown-default": "A part of a default instance is changed, and its other arguments cannot be told.",
    "bad-schema": "The schema cannot be imported or read.",
    "process-count": "torchrun started another number of processes than the config has devices.",
    "missing-file": "A file that a job names is not there. If its folder is not either, it is a warning.",
    "stray-flag": "A script would run a flag as a command, since the line before it is not continued.",
    "processes-differ": "Slurm's nodes or GPUs, the launcher's processes and the config's devices do not agree.",
    "files-disagree": "The trainer, DeepSpeed and accelerate are given different values for one setting.",
    "auto-not-filled": 'DeepSpeed would get an "auto" that nothing fills in.',
    "no-such-path": "A path that was asked for leads to no value.",
    "not-computed": "A computed value has no answer for this config.",
    "cannot-write": "A value has no written form, or a file cannot be written.",
    "cannot-plan": "The job cannot be planned, or has no valid layout.",
    "cannot-launch": "The job cannot be started as asked.",
    "usage": "A command's own options or arguments are wrong.",
}
_WARNINGS = {
    "renamed-key": "A key has a new name or place. Its value is used.",
    "retired-key": "A key is no longer used. Its value is ignored.",
    "doubtful-reference": "Text looks like a reference and stays as text, or null is put into a text.",
    "doubtful-value": "A value is read in a way that may not be meant.",
    "variant-switched": "A later layer picks another variant than an earlier one named or filled.",
    "assert-skipped": "Python runs with -O, so a rule that is an assert does not run.",
    "empty-file": "A file that is checked sets nothing.",
    "needs-runcard": "Another framework's file has something that runcard reads and the framework does not.",
    "include-beside-file": "A gin include is only found beside its file, where gin does not look.",
    "unusable-value": "A config.json has a value that cannot be used. It blocks, unless the value can be done without.",
    "uncounted-model": "A config.json has weights that runcard's own count would leave out.",
    "other-release": "A key or a value is that of another release of the framework. It is an error if yours is known.",
    "misread-value": "The framework would read a value as something else. It blocks; what runcard prints is mended.",
    "secret-saved": "A dump holds the value of a secret.",
    "unknown-variable": "An environment variable has the prefix, and names no field.",
}


class Entry(NamedTuple):
    """What a code means in one system, or with an empty `system`, in any schema."""

    code: str
    level: str
    system: str
    summary: str
    reads: Sequence[str] = ()
    source: str = ""
    id: str = ""


def entries(systems: Iterable[System] | None = None) -> list[Entry]:
    """The general codes, then the rules of these systems, or of all."""
    found = [Entry(code, "error", "", summary, id=code) for code, summary in _ERRORS.items()]
    found += [Entry(code, "warning", "", summary, id=code) for code, summary in _WARNINGS.items()]
    for system in map(system_named, system_names()) if systems is None else systems:
        rules = (
            Entry(
                rule.code,
                rule.level,
                system.name,
                rule.summary,
                tuple(rule.reads),
                rule.source,
                rule.id_in(system.name),
            )
            for rule in system.rules
        )
        found += dict.fromkeys(rules)  # One rule may stand for several classes.
    return found


def verify_codes(codes: Mapping[str, Origin], *, may_be_custom: bool = False) -> None:
    """With `may_be_custom`, only a near miss of a known code is refused."""
    known = {*_ERRORS, *_WARNINGS}
    for name in system_names():
        if not known.issuperset(codes):  # A system is only imported while a code is still to be found.
            known |= {word for rule in system_named(name).rules for word in (rule.code, rule.id_in(name))}
    problems = []
    for code in [code for code in codes if code not in known]:
        near = closest(code, known, 0.9 if may_be_custom else 0.7)
        if near or not may_be_custom:
            if near:
                hint = f"did you mean {near}?"
            else:
                hint = "`runcard rules` lists them"
            message = f'no problem has the code "{printable(code)}"; {hint}'
            problems.append(problem_at("usage", codes[code], (), message))
    if problems:
        raise ConfigError(problems)
