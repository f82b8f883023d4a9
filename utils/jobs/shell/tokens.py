"""Where a script's words, operators and redirections start and end.

The grammar is tree-sitter's. Its own reading of words is not used, since it misreads what launch scripts are made of:
a backslash before a blank or at the end, a comment in backticks, a here-document before a pipe.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from ...problems import ConfigError, refusal
from ...sources.limits import DEPTH, Budget, too_deep
from .text import Source

_BLANK = re.compile(r"(?:[ \t]+|\\\n|\\\Z)+")
_COMMENT = re.compile(r"#[^\n]*")
_REDIRECTION = re.compile(r"&>>?|\d*(?:<<<|<<-?|>>|>\||[<>]&|<>|[<>](?!\())")
_OPERATOR = re.compile(r";;&|;;|;&|&&|\|\||\|&|[;&|()\n]")
_ORDINARY = re.compile(r"""[^ \t\n;&|()<>\\'"`$]+""")
_ARRAY_START = re.compile(r"\w+\+?=")
_SPECIAL = re.compile(r"""[\\'"`$(){}]""")
_LEAD_TO_A_COMMAND = frozenset({"if", "then", "elif", "else", "do", "while", "until", "!", "{"})
_RESERVED = _LEAD_TO_A_COMMAND | {"fi", "done", "esac", "}", "for", "select", "case", "function"}


class Token(NamedTuple):
    """A redirection's `target` is the span of its word, and `body` that of its here-document."""

    kind: Literal["word", "reserved", "operator", "redirection"]
    start: int
    end: int
    target: tuple[int, int] = (0, 0)
    body: tuple[int, int] | None = None


class Scanner:
    def __init__(self, source: Source, budget: Budget) -> None:
        self.source = source
        self.text = source.text
        self.budget = budget
        self._depth = 0

    def tokens(self, position: int = 0, *, is_enclosed: bool = False) -> list[Token]:
        """To the end of the text, or if `is_enclosed`, to the `)` that closes it, which is the last token."""
        tokens: list[Token] = []
        awaiting: list[int] = []  # The redirections whose here-documents start on the next line.
        start, parentheses, cases = position, 0, 0
        while (position := self._past_blanks(position)) < len(self.text):
            tokens.append(token := self._token(position, tokens))
            self.budget.spend(1, 0, self.source.origin(position))
            text, position = self.text[token.start : token.end], token.end
            if token.kind == "redirection" and re.match(r"\d*<<(?!<)", text):
                awaiting.append(len(tokens) - 1)
            elif token.kind == "reserved":
                cases += {"case": 1, "esac": -1}.get(text, 0)
            elif text == "\n":
                position = self._here_documents(position, tokens, awaiting)
            elif text == "(":
                parentheses += 1
            elif text == ")" and parentheses:
                parentheses -= 1
            elif text == ")" and is_enclosed and not cases:
                return tokens
        if is_enclosed:
            raise self._unclosed("(", start - 1)
        return tokens

    def _past_blanks(self, position: int) -> int:
        for pattern in (_BLANK, _COMMENT):
            if found := pattern.match(self.text, position):
                position = found.end()
        return position

    def _token(self, start: int, before: list[Token]) -> Token:
        earlier = [self.text[token.start : token.end] if token.kind != "word" else "" for token in before[-2:]]
        last = before[-1] if before else None
        starts_command = last is None or last.kind == "operator" or earlier[-1] in _LEAD_TO_A_COMMAND
        if self.text.startswith("((", start) and (starts_command or earlier[-1] == "for"):
            return Token("word", start, self.closing(start + 1, ")"))
        if self.text.startswith(("[[ ", "[[\n"), start) and starts_command:
            return Token("word", start, self._end_of_test(start))
        if found := _REDIRECTION.match(self.text, start):
            target = self._past_blanks(found.end())
            end = self.word_end(target)
            if end == target:
                raise refusal("bad-syntax", f"{found[0]} is not followed by a file", self.source.origin(start))
            return Token("redirection", start, end, (target, end))
        if found := _OPERATOR.match(self.text, start):
            return Token("operator", start, found.end())
        end = self.word_end(start)
        word, two_back = self.text[start:end], earlier[0] if len(earlier) > 1 else ""
        follows_name = word in {"for": ("in", "do"), "select": ("in",), "case": ("in",), "function": ("{",)}.get(
            two_back, ()
        )
        closes = last is not None and last.kind == "reserved" and word in ("fi", "done", "esac", "}")
        is_reserved = follows_name or closes or (starts_command and word in _RESERVED)
        return Token("reserved" if is_reserved else "word", start, end)

    def _end_of_test(self, start: int) -> int:
        position = start
        while (position := self._past_blanks(position)) < len(self.text):
            end = max(self.word_end(position), position + 1)
            if self.text[position:end] == "]]":
                return end
            position = end
        raise self._unclosed("[[", start)

    def _here_documents(self, position: int, tokens: list[Token], awaiting: list[int]) -> int:
        for index in awaiting:
            token = tokens[index]
            name = re.sub(r"""['"\\]""", "", self.text[slice(*token.target)])
            indent = r"\t*" if "<<-" in self.text[token.start : token.target[0]] else ""
            end = re.compile(rf"^{indent}{re.escape(name)}$\n?", re.MULTILINE).search(self.text, position)
            tokens[index] = token._replace(body=(position, end.start() if end else len(self.text)))
            position = end.end() if end else len(self.text)
        awaiting.clear()
        return position

    def word_end(self, start: int) -> int:
        position = start
        while position < len(self.text):
            if found := _ORDINARY.match(self.text, position):
                position = found.end()
            elif self.text[position] in "\\'\"`$":
                position = self.construct_end(position)
            elif self.text.startswith(("<(", ">("), position):
                position = self._commands_end(position + 2)
            elif self.text[position] == "(" and _ARRAY_START.fullmatch(self.text, start, position):
                position = self._commands_end(position + 1)
            elif self.text[position] == "(" and position > start and self.text[position - 1] in "@+?*!":
                position = self.closing(position + 1, ")")  # An extended pattern.
            else:
                break
        return position

    def construct_end(self, start: int, *, is_quoted: bool = False) -> int:
        """Of what starts with a backslash, a quote, a backtick or a dollar."""
        text = self.text
        if text[start] == "\\":
            return min(start + 2, len(text))
        if text[start] == '"':
            return self.closing(start + 1, '"')
        if text.startswith("$(", start):
            return self.closing(start + 2, ")") if text.startswith("$((", start) else self._commands_end(start + 2)
        if text.startswith("${", start):
            return self.closing(start + 2, "}", is_quoted=is_quoted)
        if text[start] == "$" and (is_quoted or not text.startswith("$'", start)):
            name = re.compile(r"\$(?:[A-Za-z_]\w*|[\d@*#?$!-])?", re.ASCII).match(text, start)
            return name.end() if name else start + 1
        patterns = {"'": r"'[^']*'", "`": r"`(?:[^`\\]|\\.)*`", "$": r"\$'(?:[^'\\]|\\.)*'"}
        if found := re.compile(patterns[text[start]], re.DOTALL).match(text, start):
            return found.end()
        raise self._unclosed(text[start], start)

    def closing(self, start: int, closer: str, *, is_quoted: bool = False) -> int:
        """Past the `"`, `)` or `}` that closes what was opened just before `start`."""
        position, is_quoted = start, is_quoted or closer == '"'
        self._enter(start)
        while found := _SPECIAL.search(self.text, position):
            character, position = found[0], found.end()
            if character == closer:
                self._depth -= 1
                return position
            if character == "(" and closer == ")":
                position = self.closing(position, ")")
            elif character in '\\"`$' or (character == "'" and not is_quoted):
                position = self.construct_end(found.start(), is_quoted=is_quoted)
        raise self._unclosed(self.text[start - 1], start - 1)

    def _commands_end(self, start: int) -> int:
        self._enter(start)
        end = self.tokens(start, is_enclosed=True)[-1].end
        self._depth -= 1
        return end

    def _enter(self, position: int) -> None:
        self._depth += 1
        if self._depth > DEPTH:
            raise too_deep(self.source.origin(position))

    def _unclosed(self, opener: str, start: int) -> ConfigError:
        return refusal("bad-syntax", f"this {opener} is never closed", self.source.origin(start))

    def words_between(self, start: int, end: int) -> Iterator[tuple[int, int]]:
        """The elements of an array, or the parts of a test. An operator is a word of its own here."""
        while (start := self._past_blanks(start)) < end:
            operator = _OPERATOR.match(self.text, start)
            stop = operator.end() if operator else max(self.word_end(start), start + 1)
            if self.text[start] != "\n":
                yield start, stop
            start = stop


def outline(text: str, tokens: list[Token]) -> bytes:
    """The script with each word as so many letters, and without comments and redirections. No offset changes."""
    letters = bytearray(b" " * len(text))
    for index, token in enumerate(tokens):
        written = text[token.start : token.end]
        before = tokens[index - 1] if index else None
        if token.kind in ("reserved", "operator"):
            letters[token.start : token.end] = written.encode()
        elif token.kind == "word" or before is None or before.kind == "operator":
            letters[token.start : token.end] = b"x" * len(written)
    return bytes(letters) + b"\n"
