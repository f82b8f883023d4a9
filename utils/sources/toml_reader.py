"""TOML text into nodes. tomllib reads the values. It keeps no lines, so a scan of the tokens finds those."""

from __future__ import annotations

import re
import sys
from typing import Any

from ..problems import Origin, printable, refusal
from .limits import DEPTH, Budget, too_deep
from .nodes import PLAIN, QUOTED, Items, Node, Quoted, Scalar, Table
from .text import PASTED_FENCE, PASTED_SPACE
from .yaml_reader import Document

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

_TOKEN = re.compile(
    r"""
    (?P<comment>\#[^\n]*)
    | "{3} (?:[^"\\]|\\.|"{1,2}(?!"))* "{3,5}  |  '{3} .*? '{3,5}   # Text of several lines.
    | " [^"\\\n]* (?:\\.[^"\\\n]*)* "  |  ' [^'\n]* '               # Text of one line.
    | [][{},=.\n]
    | [^][{},=.\s"'\#]+                                             # A bare key, or a part of a number or a date.
    """,
    re.VERBOSE | re.DOTALL,
)
_END = ""
# TOML has no null, so this inline table stands for it.
NULL = {"_null_": True}
# Keys and indices from the top down.
_Place = tuple[str | int, ...]


def read_toml(text: str, name: str, budget: Budget) -> Document:
    values, characters = budget.values, budget.characters
    budget.spend(0, len(text), Origin(name, 1))
    scanner = _Scanner(text, name, budget)
    scanner.scan()  # It comes first, so that the limits act before anything is built.
    try:
        data = tomllib.loads(text, parse_float=_Unquoted)
    except ValueError as error:
        found = re.fullmatch(r"(.*) \(at (?:line (\d+), column \d+|end of document)\)", str(error), re.DOTALL)
        message = found[1] if found else str(error)
        if found and found[2]:
            line = int(found[2])
        else:
            line = text.rstrip().count("\n") + 1
        message = printable(message[:1].lower() + message[1:], 200)
        written = "".join(text.split("\n")[line - 1 : line])
        if written.startswith("```"):
            message = PASTED_FENCE
        elif "\xa0" in written:
            message = PASTED_SPACE
        raise refusal("bad-syntax", f"not valid TOML: {message}", Origin(name, line)) from None
    root = _node(data, (), scanner.origins, Origin(name, 1))
    return Document(root, [], budget.values - values, budget.characters - characters)


class _Unquoted(str):
    """A float as it was written, since it stays text until its field is known."""


def _node(value: Any, place: _Place, origins: dict[_Place, Origin], outer: Origin) -> Node:
    origin = origins.get(place, outer)
    if value == NULL:
        return Scalar("null", PLAIN, origin)
    if isinstance(value, dict):
        return Table({Quoted(key): _node(item, (*place, key), origins, origin) for key, item in value.items()}, origin)
    if isinstance(value, list):
        return Items([_node(item, (*place, index), origins, origin) for index, item in enumerate(value)], origin)
    if isinstance(value, _Unquoted):
        return Scalar(re.sub("(inf|nan)$", r".\1", value.replace("_", "")), PLAIN, origin)
    if isinstance(value, str):
        return Scalar(value, QUOTED, origin)
    if isinstance(value, int):
        # No field takes such a number, and Python refuses to write it in decimal.
        return Scalar(hex(value) if value.bit_length() > 1000 else str(value).lower(), PLAIN, origin)
    return Scalar(value.isoformat(), PLAIN, origin)


class _Scanner:
    """Notes where each key and element stands. It passes over what is not valid, which tomllib then reports."""

    def __init__(self, text: str, name: str, budget: Budget) -> None:
        self.text = text
        self.name = name
        self.budget = budget
        self.origins: dict[_Place, Origin] = {}
        self._tokens = (match for match in _TOKEN.finditer(text) if not match["comment"])
        self._lengths: dict[_Place, int] = {}  # Of each array of tables so far.
        self.token = "\n"
        self._start = 0
        self._line = 1
        self._last = (0, 1, "")  # The offset, the line and the text of the last token that was passed.

    def scan(self) -> None:
        table: _Place = ()
        while self.token != _END:
            if self.token == "[":
                table = self._header()
            elif self.token != "\n":
                self._pair(table)
            self._skip_to("\n")
            self._advance()

    def _advance(self) -> None:
        if self.token != "\n":
            self._last = (self._start, self._line, self.token)
        match = next(self._tokens, None)
        if match is None:
            self.token = _END
            return
        self._line += self.text.count("\n", self._start, match.start())
        self.token, self._start = match[0], match.start()

    def _skip_to(self, *tokens: str) -> None:
        while self.token not in (*tokens, _END):
            self._advance()

    def _here(self) -> Origin:
        return Origin(self.name, self._line, self._column(self._start))

    def _column(self, offset: int) -> int:
        return offset - self.text.rfind("\n", max(offset - 10_000, 0), offset) - 1

    def _end_of_last(self) -> tuple[int, int]:
        """Return the line and the column at which the last token that was passed ends."""
        offset, line, token = self._last
        return line + token.count("\n"), self._column(offset + len(token))

    def _note(self, place: _Place, origin: Origin) -> None:
        if len(place) > DEPTH:
            raise too_deep(origin)
        if place not in self.origins:
            self.origins[place] = origin
            self.budget.spend(1, 0, origin)

    def _header(self) -> _Place:
        """`[a.b]` or `[[a.b]]`."""
        self._advance()
        is_array = self.token == "["
        if is_array:
            self._advance()
        origin = self._here()
        place = self._dotted_key((), origin)
        if not is_array:
            return place
        self._lengths[place] = self._lengths.get(place, 0) + 1
        place = (*place, self._lengths[place] - 1)
        self._note(place, origin)
        return place

    def _dotted_key(self, place: _Place, origin: Origin) -> _Place:
        while self.token not in ("=", "]", "}", "\n", _END):
            if self.token != ".":
                if place in self._lengths:  # A key below an array of tables is in its last one.
                    place = (*place, self._lengths[place] - 1)
                place = (*place, _decoded(self.token))
                self._note(place, origin)
            self._advance()
        origin.key_end = self._end_of_last()[1]
        return place

    def _pair(self, table: _Place) -> None:
        place = self._dotted_key(table, self._here())
        if self.token == "=":
            self._advance()
            if place != table:  # A value without a key is not valid.
                self._value(place)

    def _value(self, place: _Place) -> None:
        start = (self._line, self._column(self._start))
        self._pass_value(place)
        self.origins[place].value = (*start, *self._end_of_last())

    def _pass_value(self, place: _Place) -> None:
        if self.token not in ("[", "{"):
            self._skip_to(",", "]", "}", "\n")
            return
        is_array = self.token == "["
        self._advance()
        index = 0
        while self.token not in ("]", "}", _END):
            if self.token in (",", "\n"):
                self._advance()
            elif is_array:
                self._note((*place, index), self._here())
                self._value((*place, index))
                index += 1
            else:
                self._pair(place)
        self._advance()


def _decoded(key: str) -> str:
    if key[0] not in "'\"":
        return key
    try:
        return str(tomllib.loads(f"key = {key}")["key"])
    except ValueError:
        return key
