"""Where a script's paths lead on this machine, even those such as `$PWD/x` whose text is unknown."""

from __future__ import annotations

import os
import re
from typing import TYPE_CHECKING

from . import tree
from .parser import parse
from .scanner import Word
from .source import InnerSource
from .text import Text, known

if TYPE_CHECKING:
    from .expansion import Expander

_PRINTS_A_PATH = re.compile(r"(?:\$\(|`)(?P<commands>\s*(?:pwd|cd|dirname|realpath|readlink)\b.*)[)`]", re.DOTALL)


def path_of(text: Text, folder: str | None) -> str | None:
    """Return where a path leads from the folder in which the script starts, or None if that is unknown.

    A relative path is taken from `folder`.
    """
    pieces = tuple(piece for piece in text if piece.text)
    if pieces and pieces[0].path is not None:
        rest = known(pieces[1:])
        if rest is None or rest[:1] not in ("", "/"):
            return None
        return _normalised(os.path.join(pieces[0].path, rest.lstrip("/")))
    path = known(pieces)
    if path is None or "\0" in path or (folder is None and not os.path.isabs(path)):
        return None
    return _normalised(os.path.join(folder or "", path))


def _normalised(path: str) -> str:
    """Return a path without `.` and `..`. The folder in which the script starts is the empty string."""
    path = os.path.normpath(path)
    if path == os.curdir:
        return ""
    return path


def path_printed_by(substitution: Word, outer: Expander) -> str | None:
    """Return where the output of something like `$(cd "$(dirname "$0")" && pwd)` leads, or None for other commands."""
    found = substitution.match(_PRINTS_A_PATH)
    if found is None:
        return None
    text = substitution.scanner.source.pieces(*found.span("commands"), word=found.span())
    parsed = parse(InnerSource(text, substitution.origin), outer.reading.budget)
    expander = type(outer)(outer.reading, outer.state.copy())
    *moves, last = _commands_in(parsed.statements, expander) or [("", None)]
    if any(name != "cd" for name, _ in moves) or last[0] == "cd":
        return None
    return last[1]


def _commands_in(statements: list[tree.Statement], expander: Expander) -> list[tuple[str, str | None]]:
    """Return the name of each command, and the path that it prints or goes to."""
    commands: list[tuple[str, str | None]] = []
    for statement in statements:
        if isinstance(statement, tree.Chain) and all(operator == "&&" for operator, _ in statement.rest):
            commands += _commands_in([statement.first, *(link for _, link in statement.rest)], expander)
        elif isinstance(statement, tree.SimpleCommand) and statement.words:
            commands.append((statement.words[0].text, _follow(statement, expander)))
        else:
            commands.append(("", None))
    return commands


def _follow(command: tree.SimpleCommand, expander: Expander) -> str | None:
    state, name = expander.state, command.words[0].text
    operands = [expander.single(word) for word in command.words[1:] if not word.text.startswith("-")]
    if name == "pwd":
        return state.folder
    path = None
    if len(operands) == 1:
        path = path_of(operands[0], state.folder)
    if name == "cd":
        state.folder = path
    if name == "dirname" and path is not None:
        return _normalised(os.path.join(path, os.pardir))
    if name in ("realpath", "readlink"):
        return path
    return None
