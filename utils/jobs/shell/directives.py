"""A script's `#SBATCH` lines, read as sbatch reads them."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ...problems import Origin, Problem, Severity, problem_at
from ...sources.limits import Budget
from ...sources.nodes import Argument
from . import slurm
from .masking import quotable, secret_value_start
from .slurm_options import NEEDS_VALUE, SWITCH
from .source import Source

_DIRECTIVE = re.compile(r"^#SBATCH(?P<options>.*)", re.MULTILINE)
_COMMAND = re.compile(r"^[^\S\n]*[^#\s]", re.MULTILINE)
_PART = r"""\\.?|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[^\s\\"'#]"""
_WORD = re.compile(rf"\s*(?P<word>(?:{_PART})*)")
_MEMORY_OPTIONS = ("mem", "mem-per-cpu", "mem-per-gpu")
# Looking for a near miss of an option is slow, so a word counts for many values in the limits.
_VALUES_PER_WORD = 50


def read_directives(source: Source, budget: Budget) -> tuple[dict[str, Argument], list[Problem]]:
    """Return the options of the `#SBATCH` lines that come before the first command, and the problems of all."""
    text = source.text
    if "#SBATCH" not in text:
        return {}, []
    end = len(text)
    problems: list[Problem] = []
    if command := _COMMAND.search(text):
        end = command.start()
        problems += _ignored_lines(source, end, budget)

    lines = list(_DIRECTIVE.finditer(text, 0, end))
    if lines and not text.startswith("#!"):
        message = "sbatch takes only a script whose first line starts with #!, as in #!/bin/bash"
        problems.append(problem_at("bad-syntax", source.origin(0, len(text.partition("\n")[0])), (), message))

    # A heterogeneous job has several parts, with a line `#SBATCH hetjob` before each but the first.
    parts: list[list[Argument]] = [[]]
    separator: Origin | None = None
    for line in lines:
        words = _words_in(source, *line.span("options"), problems, budget)
        if words and words[0].text.lower() in ("hetjob", "packjob"):
            separator = words.pop(0).origin
            parts.append([])
        parts[-1] += words

    options: dict[str, Argument] = {}
    for words in parts:
        options = _options_of_part(words, source, problems) | options
    if separator:
        options = slurm.of_several_parts(options, separator)
    return options, sorted(problems, key=lambda problem: (problem.origin or Origin("")).line)


def _ignored_lines(source: Source, first_command: int, budget: Budget) -> Iterator[Problem]:
    # In a here-document or in quotes, such lines are those of another script, which this one writes.
    end = len(source.text)
    if inner_script := re.compile(r"<<|#!").search(source.text, first_command):
        end = inner_script.start()
    command_line = source.origin(first_command, first_command).line
    message = f"sbatch does not read this line, since it follows the command at line {command_line}"
    for line in _DIRECTIVE.finditer(source.text, first_command, end):
        origin = source.origin(*line.span())
        budget.spend(1, 0, origin)
        yield problem_at("setting-ignored", origin, (), message, severity=Severity.WARNING)


def _words_in(source: Source, start: int, end: int, problems: list[Problem], budget: Budget) -> list[Argument]:
    """Split a line as sbatch does. It knows quotes and backslashes, and a `#` starts a comment even within a word."""
    words: list[Argument] = []
    while found := _WORD.match(source.text, start, end):
        origin, start = source.origin(*found.span("word")), found.end()
        budget.spend(_VALUES_PER_WORD, 0, origin)
        if source.text.startswith(("'", '"'), start, end):
            problems.append(problem_at("bad-syntax", source.origin(start, end), (), "this quote is never closed"))
            return []
        text = "".join(map(_unquoted, re.findall(_PART, found["word"])))
        if not text or text.lower() in ("hetjob", "packjob") and words:  # sbatch stops reading the line at either.
            break
        words.append(Argument(text, origin))
    return words


def _unquoted(part: str) -> str:
    if part.startswith(("'", '"')):
        part = part[1:-1]
    return re.sub(r"\\(.?)", r"\1", part)


def _options_of_part(words: list[Argument], source: Source, problems: list[Problem]) -> dict[str, Argument]:
    options: dict[str, Argument] = {}
    while words:
        for name, value, has_value in slurm.take_options(words, "sbatch"):
            options[name] = value
            kind = slurm.kind_of(name, "sbatch")
            if kind == NEEDS_VALUE and not has_value:
                problems.append(problem_at("invalid-value", value.origin, (), f"--{name} needs a value"))
            elif kind == SWITCH and has_value:
                problems.append(problem_at("invalid-value", value.origin, (), f"--{name} takes no value"))
            else:
                problems += slurm.problems_of(name, value, "sbatch")
        if words:
            stray = words.pop(0)
            problems.append(_stray_word(stray, source))
            while words and words[0].origin == stray.origin:  # One problem is enough for a line.
                del words[0]

    memory = [name for name in options if name in _MEMORY_OPTIONS]
    if len(memory) > 1:
        message = f"sbatch takes only one of --{memory[0]} and --{memory[1]}"
        others = (options[memory[0]].origin,)
        problems.append(problem_at("invalid-value", options[memory[1]].origin, (), message, other_origins=others))
    return options


def _stray_word(word: Argument, source: Source) -> Problem:
    line = word.origin.line
    before = source.text[source.offset(line, 0) : source.offset(line, word.origin.column + 1)]
    shown = f'"{quotable(word.text)}"'
    if secret_value_start(before) is not None:
        shown = "a word of this line"
    advice = "write --name=value with no blank around the =, and put quotes around a value that holds one"
    return problem_at(
        "unexpected-argument", word.origin, (), f"sbatch cannot use {shown}, which is no option; {advice}"
    )
