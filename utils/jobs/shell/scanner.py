"""Finds where a script's words, quotes and expansions end."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import NamedTuple

from ...problems import ConfigError, Origin, problem_at
from ...sources.limits import DEPTH, Budget, too_deep
from .source import Source

# The brackets after an array's name. They may hold another pair, as in `X[${#X[@]}]`.
SUBSCRIPT = r"\[(?P<index>(?:[^][]|\[[^][]*\])*)\]"
ASSIGNMENT = re.compile(rf"(?P<name>[A-Za-z_]\w*)(?:{SUBSCRIPT})?(?P<appends>\+?)=", re.ASCII)

_BLANKS = re.compile(r"(?:[ \t]+|\\\n|\\\Z)*(?:#[^\n]*)?")
_ORDINARY = re.compile(r"""[^ \t\n;&|()<>\\'"`$]+""")
_SPECIAL = re.compile(r"""[][\\'"`$(){}]""")
_PLAIN_PARAMETER = re.compile(r"\$(?:[A-Za-z_]\w*|[\d@*#?$!-])?", re.ASCII)
_QUOTATIONS = {
    "'": re.compile(r"'[^']*'"),
    "`": re.compile(r"`(?:[^`\\]|\\.)*`", re.DOTALL),
    "$": re.compile(r"\$'(?:[^'\\]|\\.)*'", re.DOTALL),
}
_CLOSERS = {'"': '"', "(": ")", "{": "}", "[": "]"}


class ScriptSyntaxError(ConfigError):
    """bash would not take a text."""


class Word(NamedTuple):
    """A stretch of a script, as it is written."""

    scanner: Scanner
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.scanner.text[self.start : self.end]

    @property
    def origin(self) -> Origin:
        return self.scanner.source.origin(self.start, self.end)

    @property
    def written(self) -> str:
        """The text as the user wrote it. It differs from `text` where a part of what `eval` reads is unknown."""
        return self.scanner.source.written(self.start, self.end)

    @property
    def assignment_cause(self) -> str:
        """What is blamed if this word sets a variable to something unknown."""
        return f"what {self.origin} sets"

    def between(self, start: int, end: int) -> Word:
        """Return another stretch of the same script."""
        return Word(self.scanner, start, end)

    def match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        """Match a pattern at the start. The offsets of the match are those of the script."""
        return pattern.match(self.scanner.text, self.start, self.end)

    def error(self, message: str) -> ScriptSyntaxError:
        return ScriptSyntaxError(problem_at("bad-syntax", self.origin, (), message))


class Scanner:
    """Scans one source. Only a parser can tell where `$(` ends, so `skip_commands` is asked for that."""

    def __init__(self, source: Source, budget: Budget, skip_commands: Callable[[Word], int]) -> None:
        self.source = source
        self.text = source.text
        self.budget = budget
        self._skip_commands = skip_commands
        self._command_ends: dict[int, int] = {}
        self._depth = 0

    def enter(self, opener: Word) -> None:
        """Count one more level of nesting, until `leave` is called."""
        self._depth += 1
        if self._depth > DEPTH:
            raise too_deep(opener.origin)

    def leave(self) -> None:
        self._depth -= 1

    def skip_blanks(self, position: int) -> int:
        """Return the position after any blanks, continued lines and comment."""
        blanks = _BLANKS.match(self.text, position)
        assert blanks
        return blanks.end()

    def word_end(self, start: int) -> int:
        """Return the end of the word at `start`, which is `start` itself if no word is there."""
        text = self.text
        end = position = start
        while position < len(text):
            if ordinary := _ORDINARY.match(text, position):
                position = ordinary.end()
            elif text[position : position + 2] in ("\\\n", "\\"):
                position += 2  # A continued line is part of the word only if more of the word follows.
                continue
            elif text[position] in "\\'\"`$":
                position = self.construct_end(position)
            elif text.startswith(("<(", ">("), position):
                position = self._commands_end(position + 1)
            elif text[position] == "(" and ASSIGNMENT.fullmatch(text, start, position):
                position = self.array_elements(position)[1]
            elif text[position] == "(" and position > start and text[position - 1] in "@+?*!":
                position = self.closing(position)  # This is an extended pattern, such as `@(a|b)`.
            else:
                break
            end = position
        return end

    def array_elements(self, opener: int) -> tuple[list[Word], int]:
        """Return the words in an array's parentheses, and the position after those."""
        elements = []
        position = self.skip_blanks(opener + 1)
        while not self.text.startswith(")", position):
            if position == len(self.text):
                raise self._unclosed(opener)
            if self.text[position] == "\n":
                position = self.skip_blanks(position + 1)
                continue
            element = Word(self, position, self.word_end(position))
            if not element.text:
                raise Word(self, position, position + 1).error(f"an array cannot hold a bare {self.text[position]}")
            elements.append(element)
            position = self.skip_blanks(element.end)
        return elements, position + 1

    def construct_end(self, start: int, *, is_quoted: bool = False) -> int:
        """Return the end of what starts with a backslash, a quote, a backtick or a dollar."""
        text = self.text
        if text[start] == "\\":
            return start + 2
        if text[start] == '"':
            return self.closing(start)
        if text.startswith(("$((", "${", "$["), start):
            return self.closing(start + 1)
        if text.startswith("$(", start):
            return self._commands_end(start + 1)
        if (is_quoted or not text.startswith("$'", start)) and (parameter := _PLAIN_PARAMETER.match(text, start)):
            return parameter.end()
        if quotation := _QUOTATIONS[text[start]].match(text, start):
            return quotation.end()
        raise self._unclosed(start)

    def closing(self, opener: int) -> int:
        """Return the position after the double quote or the bracket that closes the one at `opener`."""
        opening = self.text[opener]
        is_quoted = opening == '"'
        self.enter(Word(self, opener, opener + 1))
        position = opener + 1
        while special := _SPECIAL.search(self.text, position):
            character, position = special[0], special.end()
            if character == _CLOSERS[opening]:
                self.leave()
                return position
            if character == opening and opening != "{":
                position = self.closing(special.start())
            elif character in '\\"`$' or (character == "'" and not is_quoted):
                position = self.construct_end(special.start(), is_quoted=is_quoted)
        raise self._unclosed(opener)

    def _commands_end(self, opener: int) -> int:
        # A word is scanned again each time that it is expanded, and parsing its commands once is enough.
        if opener not in self._command_ends:
            self._command_ends[opener] = self._skip_commands(Word(self, opener, opener + 1))
        return self._command_ends[opener]

    def _unclosed(self, opener: int) -> ScriptSyntaxError:
        return Word(self, opener, opener + 1).error(f"this {self.text[opener]} is never closed")
