"""Reads a script, and the scripts that it sources or starts."""

from __future__ import annotations

import os
import re

from ...problems import Origin, blocking, printable
from ...sources.files import Files
from ...sources.limits import LimitError
from ...sources.nodes import Argument
from . import slurm
from .directives import read_directives
from .flow import Context
from .reading import Reading
from .script import Script
from .source import Source
from .statements import Shell
from .text import Piece, Place
from .variables import EXPORTED, State, Variable

_INTERPRETER = re.compile(r"#![ \t]*(?:\S*/env[ \t]+(?:-\S+[ \t]+)*)?(?:\S*/)?(?P<name>\S+)")


def read_script(path: str, name: str, files: Files) -> Script:
    """Return what a script would run. Raise a ConfigError if bash would refuse it, or if it outgrows the limits."""
    reading = Reading(files, path)
    source = reading.open(path, name)
    directives, problems = read_directives(source, reading.budget)
    reading.is_batch = bool(directives)
    shell = Shell(reading, _first_state(path, source, directives), Context(running=(os.path.realpath(path),)))
    try:
        error = shell.run_source(source).error
    except RecursionError:
        raise LimitError("nested too deeply to be read", Origin(name)) from None
    if error:
        raise error

    assumptions = reading.assumptions()
    interpreter = _INTERPRETER.match(source.text)
    if interpreter and interpreter["name"] not in ("bash", "sh"):
        language = printable(interpreter["name"])
        assumptions.append(f"{Origin(name, 1)} names {language}, but the script was read as bash would read it")
    found = dict.fromkeys(map(blocking, [*problems, *reading.problems]))
    return Script(reading.calls, directives, list(found), reading.defaults, assumptions)


def _first_state(path: str, source: Source, directives: dict[str, Argument]) -> State:
    """Return the state in which a script starts, with the variables that its directives decide."""
    state = State(path)
    for name, value in slurm.variables_of(directives).items():
        assert value.origin.value
        line, column, end_line, end_column = value.origin.value
        span = source.offset(line, column), source.offset(end_line, end_column)
        piece = Piece(value.text, place=Place(source, *span, word=span))
        state.variables[name] = Variable(((piece,),), attributes=frozenset({EXPORTED}))
    if directives:
        # These are not exported, since srun gives each task its own.
        for name in ("SLURM_NODEID", "SLURM_PROCID"):
            state.variables[name] = Variable(((Piece("0"),),))
    if "chdir" in directives:
        state.folder = directives["chdir"].text
    return state
