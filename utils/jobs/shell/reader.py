"""Reads a script, and the scripts that it sources or starts."""

from __future__ import annotations

import os
import re
from typing import TYPE_CHECKING

from ...problems import ConfigError, Origin, Problem, problem_at
from ...sources.files import SCRIPT_SUFFIXES, Files
from ...sources.limits import Budget, LimitError
from ...sources.nodes import Argument
from . import slurm
from .script import Call, Script
from .statements import Shell, Status
from .syntax import Syntax
from .text import Piece, Source, Text, as_argument, cause_in, joined, known, known_start, sliced
from .variables import State, Variable

if TYPE_CHECKING:
    from tree_sitter import Node

_SHELLS = ("bash", "sh", "zsh")
_SHOW_OR_COPY = ("echo", "printf", "cat", "cp", "mv", "chmod", "ls", "rm", "sed", "grep", "sbatch", "ssh", "pdsh")


def read_script(path: str, name: str, files: Files) -> Script:
    """Raises a ConfigError if it is no valid script, or outgrows the limits."""
    text = files.text(path, name)
    directives, problems = slurm.read_directives(text, name)
    reader = Reader(files, path, is_batch=bool(directives))
    state = State()
    for variable, value in slurm.variables_of(directives).items():
        state.set(variable, (Piece(value.text, value.origin),))
    state.exported = frozenset(state.variables)
    for variable in ("SLURM_NODEID", "SLURM_PROCID") if directives else ():  # srun gives each task its own.
        state.set(variable, (Piece("0", Origin(name, 1)),))
    state.folder = directives["chdir"].text if "chdir" in directives else ""
    try:
        syntax = Syntax(Source.of_file(text, name), reader.budget)
        Shell(reader, syntax, state).run(syntax.root)
    except RecursionError:
        raise LimitError("nested too deeply to be read", Origin(name)) from None
    return Script(
        reader.calls,
        directives,
        list(dict.fromkeys([*problems, *_line_ends(path, name), *reader.problems])),
        reader.defaults,
    )


def _line_ends(path: str, name: str) -> list[Problem]:
    try:
        with open(path, "rb") as file:
            has_returns = file.readline(10_000).endswith(b"\r\n")
    except OSError:
        return []
    message = "its lines end as on Windows, which bash and sbatch do not take; save it with Unix line ends"
    return [problem_at("bad-syntax", Origin(name, 1), (), message)] if has_returns else []


class Reader:
    """What all the shells of one script share."""

    def __init__(self, files: Files, path: str, *, is_batch: bool) -> None:
        self.files = files
        self.path = path
        self.is_batch = is_batch
        self.budget = Budget()
        self.depth = 0
        self.undecided = 0  # How many branches and loops lead here that may not be taken.
        self.calls: list[Call] = []
        self.problems: list[Problem] = []
        self.defaults: dict[str, None] = {}
        self.functions: dict[str, tuple[Syntax, Node]] = {}
        self.locals: list[
            dict[str, dict[str, Variable]]
        ] = []  # For each running function, what its own variables hide.
        self.integers: set[str] = set()
        self._written: dict[str, Text | None] = {}
        self._wrappers: list[Text] = []  # The words before the `bash -c` that is being read.
        self._open = [os.path.realpath(path)]
        self._calling: list[str] = []

    def takes_default(self, name: str) -> bool:
        """Slurm sets its variables, whether or not the directives decide them."""
        if self.is_batch and (name.startswith("SLURM") or name == "CUDA_VISIBLE_DEVICES"):
            return False
        self.defaults[name] = None
        return True

    def read_in(self, state: State, source: Source) -> tuple[Status, State]:
        """A text within the script. An unknown part of it may be what makes it valid, so that is no error."""
        try:
            syntax = Syntax(source, self.budget)
        except LimitError:
            raise
        except ConfigError as error:
            self.problems += [] if cause_in(source.pieces(0, len(source.text))) else error.problems
            return None, state
        outer, self._open = self._open, [*self._open, os.path.realpath(source.origin(0).source)]
        shell = Shell(self, syntax, state)
        status = shell.run(syntax.root)
        self._open = outer
        return status, shell.state

    def call_function(self, shell: Shell, name: str, words: list[Text], variables: dict[str, Text]) -> Status:
        if name in self._calling:  # It calls itself, and only running could tell how often.
            return None
        syntax, body = self.functions[name]
        inner, arguments = Shell(self, syntax, shell.state), shell.state.arguments
        hidden = {key: {key: inner.state.variables[key]} if key in inner.state.variables else {} for key in variables}
        inner.state.variables |= variables
        inner.state.exported |= variables.keys()
        inner.state.arguments = words
        self.locals.append(hidden)
        self._calling.append(name)
        status = inner.run(body)
        self._calling.pop()
        shell.state = state = inner.state
        for key, old in self.locals.pop().items():
            state.variables.pop(key, None)
            state.variables |= old
        state.arguments, state.ended = arguments, state.ended.replace("return", "")
        return status

    def file_named(self, word: Text, state: State) -> Source | None:
        """A script that is here, and is not being read already. `$DIR/env.sh` is looked for beside this one."""
        name = known(word)
        if name is None and word[0].cause and "dirname" in word[0].text and not cause_in(word[1:]):
            name = joined(word[1:]).lstrip("/")
        if not name or "\0" in name or not name.lower().endswith((*SCRIPT_SUFFIXES, ".env")) or os.path.isabs(name):
            return None
        for folder in (state.folder or "", os.path.dirname(self.path)):
            path = os.path.normpath(os.path.join(folder, name))
            if os.path.isfile(path) and os.path.realpath(path) not in self._open:
                self.budget.open_file(word[0].origin)
                return Source.of_file(self.files.text(path, path), path)
        return None

    def add_call(self, state: State, words: list[Text], variables: dict[str, Text], origin: Origin) -> None:
        environment = state.environment() | variables
        self.budget.spend(len(environment) // 20, 0, origin)
        if known(words[0]) not in _SHOW_OR_COPY and self._reads_inner_script(state.of_child(environment), words):
            return
        arguments = [as_argument(word, origin) for word in (*self._wrappers, *words)]
        exported: dict[str, Argument] = {name: as_argument(text, origin) for name, text in environment.items()}
        self.calls.append(Call(arguments, origin, exported, state.folder, self._written))

    def _reads_inner_script(self, child: State, words: list[Text]) -> bool:
        """That of `bash -c TEXT`, `bash FILE` or `./FILE`. Words before it, such as srun's, lead its calls."""
        texts = [known(word) or "" for word in words]
        start = next((index for index, text in enumerate(texts) if os.path.basename(text) in _SHELLS), None)
        if start is not None:
            named = next((index for index in range(start + 1, len(words)) if not texts[index].startswith("-")), None)
        else:
            start = named = next((i for i, text in enumerate(texts) if text.endswith(SCRIPT_SUFFIXES)), None)
            if start and texts[0] not in ("srun", "mpirun", "exec", "nohup", "time", "env"):
                return False
        if start is None or named is None:
            return False
        is_text = any(re.fullmatch(r"-[a-z]*c[a-z]*", text) for text in texts[start:named])
        source = Source(words[named]) if is_text and words[named] else self.file_named(words[named], child)
        if source is None:
            return False
        for word in words[:start] if texts[0] == "env" else ():
            name, equals, _ = known_start(word).partition("=")
            child.variables |= {name: sliced(word, len(name) + 1)} if equals else {}
        child.arguments = words[named + (2 if is_text else 1) :]
        outer = self._wrappers, self.functions, self.locals
        self._wrappers, self.functions, self.locals = [*self._wrappers, *words[:start]], dict(self.functions), []
        self.read_in(child, source)
        self._wrappers, self.functions, self.locals = outer
        return True

    def note_written(self, path: Text, text: Text | None) -> None:
        name = os.path.normpath(joined(path))
        self.budget.spend(len(self._written) // 20, 0, Origin(self.path))
        self._written = self._written | {name: None if self.undecided else text}
