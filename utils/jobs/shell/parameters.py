"""`$NAME` and `${NAME...}`: a variable's value, and the operators that change it."""

from __future__ import annotations

import fnmatch
import re
from typing import TYPE_CHECKING

from ...problems import Origin
from .text import Piece, Text, cause_in, joined, known, known_start, unknown
from .variables import Variable

if TYPE_CHECKING:
    from .expansion import Expander

_PARAMETER = re.compile(r"(?P<length>#(?=[\w@*]))?(?P<name>[A-Za-z_]\w*|\d+|[@*])(?:\[(?P<index>[^]]*)\])?", re.ASCII)
_DEFAULTS = re.compile(r":?[-=+?]")
_LONGEST_MATCHED = 500  # Trying a pattern on every part of a longer text would take too long.
_MOST_STARS = 3


def matches(text: str, pattern: str) -> bool | None:
    """None for a pattern that Python's differ from, or that may be slow."""
    if re.search(r"[@+?*!]\(|\[:|\[\^", pattern) or pattern.count("*") > _MOST_STARS:
        return None
    return fnmatch.fnmatchcase(text, pattern)


class Parameter:
    """One expansion. Its span is what stands after `$`, or between `${` and `}`."""

    def __init__(self, expander: Expander, start: int, end: int, written: str) -> None:
        self.expander = expander
        self.state = expander.state
        self.text = expander.source.text
        self.end = end
        self.written = written
        self.origin: Origin = expander.source.origin(start)
        self.parts = _PARAMETER.match(self.text, start, end)
        self.is_many = bool(self.parts) and "@" in (self._part("name"), self._part("index"))

    def _part(self, name: str) -> str:
        return (self.parts[name] or "") if self.parts else ""

    def unknown(self, cause: str = "") -> Text:
        return unknown(self.written, self.origin, cause)

    def value(self) -> Variable:
        """None if it is unset. It may be unknown."""
        name, index = self._part("name"), self._part("index")
        if self._is_from_outside():
            return self.unknown(f"${name}")
        if name in ("@", "*"):
            return self.state.arguments
        if name.isdecimal():
            return self._element(self.state.arguments or [], int(name[:9]) - 1) if int(name[:9]) else self.unknown()
        value = self.state.variables[name]
        elements = value if isinstance(value, list) else [] if value is None else [value]
        if index in ("@", "*"):
            return elements
        number = self.expander.number(*self.parts.span("index")) if self.parts and index else 0
        if isinstance(number, str):
            return self.unknown(number)
        return self._element(elements, number)

    def _element(self, elements: list[Text], index: int) -> Variable:
        """An unknown element may be any number of them."""
        before = elements if index < 0 else elements[:index]
        if cause := next((cause_in(one) for one in before if not known_start(one) and cause_in(one)), ""):
            return self.unknown(cause)
        return elements[index] if -len(elements) <= index < len(elements) else None

    def _is_from_outside(self) -> bool:
        name = self._part("name")
        if name.isdecimal() or name in ("@", "*"):
            return self.state.arguments is None
        return name not in self.state.variables

    def replacement(self) -> tuple[int, int] | None:
        """The span of the word that stands for it, as in `${X:-word}`, if that is what counts."""
        operator = _DEFAULTS.match(self.text, self.parts.end(), self.end) if self.parts else None
        if operator is None or operator[0][-1] == "?":
            return None
        is_set = self._is_set(needs_text=operator[0][0] == ":")
        if self._is_from_outside() and operator[0][-1] != "+" and self.expander.takes_default(self._part("name")):
            is_set = False
        if is_set is not (operator[0][-1] == "+"):
            return None
        if operator[0][-1] == "=":
            self.state.set(self._part("name"), self.expander.single(operator.end(), self.end))
        return operator.end(), self.end

    def _is_set(self, *, needs_text: bool) -> bool | None:
        value = self.value()
        if value is None or value == []:
            return False
        texts = value if isinstance(value, list) else [value]
        if any(piece.text and not piece.cause for text in texts for piece in text) or len(texts) > 1:
            return True
        return None if any(map(cause_in, texts)) else not needs_text

    def result(self) -> Text | list[Text]:
        """Where no replacement counts."""
        if self.parts is None:
            return self.unknown()
        value, position = self.value(), self.parts.end()
        texts = value if isinstance(value, list) else [value or ()]
        operator = _DEFAULTS.match(self.text, position, self.end)
        cause = next(filter(None, map(cause_in, texts)), "")
        if operator and operator[0][-1] == "+":
            return self.unknown(cause) if cause else []
        if not self._part("length") and (position == self.end or operator):
            return value or ([] if self.is_many else ())
        if cause:
            return self.unknown(cause)
        if self._part("length"):
            return (Piece(str(len(value if isinstance(value, list) else joined(texts[0]))), self.origin),)
        if self.text[position] == ":" and isinstance(value, list):
            part = self._span(len(value), position + 1) if self._part("name") not in ("@", "*") else None
            return self.unknown() if part is None else value[part]
        changed = [self._changed(joined(text), position) for text in texts]
        if None in changed:
            return self.unknown()
        results = [(Piece(str(text), self.origin),) for text in changed]
        return list(results) if isinstance(value, list) else results[0]

    def _span(self, length: int, start: int) -> slice | None:
        colon = self.text.find(":", start, self.end)
        first = self.expander.number(start, self.end if colon < 0 else colon)
        count = length if colon < 0 else self.expander.number(colon + 1, self.end)
        if isinstance(first, str) or isinstance(count, str):
            return None
        first = first if first >= 0 else length + first if first >= -length else length
        return slice(first, first + count if count >= 0 else count)

    def _changed(self, text: str, position: int) -> str | None:
        operator = self.text[position : self.end]
        cases = {
            "^^": text.upper(),
            ",,": text.lower(),
            "^": text[:1].upper() + text[1:],
            ",": text[:1].lower() + text[1:],
        }
        if operator in cases:
            return cases[operator]
        if operator[0] == ":":
            part = self._span(len(text), position + 1)
            return None if part is None else text[part]
        length = 2 if operator[:2] in ("##", "%%", "//") else 1
        if operator[0] in "#%" and len(text) <= _LONGEST_MATCHED:
            pattern = self.expander.pattern(position + length, self.end)
            return None if pattern is None else _trimmed(text, pattern, operator[:length])
        if operator[0] == "/":
            return self._replaced(text, position + length, is_everywhere=length == 2)
        return None

    def _replaced(self, text: str, start: int, *, is_everywhere: bool) -> str | None:
        """Only a plain text is looked for."""
        slash = re.compile(r"(?<!\\)/").search(self.text, start + 1, self.end)
        old = self.expander.pattern(start, slash.start() if slash else self.end)
        new = known(self.expander.single(slash.end(), self.end)) if slash else ""
        if not old or new is None or "&" in new or re.search(r"[][*?]|^[#%]", old):
            return None
        self.expander.budget.spend(0, text.count(old) * len(new), self.origin)
        return text.replace(old, new, -1 if is_everywhere else 1)


def _trimmed(text: str, pattern: str, operator: str) -> str | None:
    """Without the shortest start (#) or end (%) that fits, or the longest if the sign is doubled."""
    lengths = range(len(text), -1, -1) if len(operator) == 2 else range(len(text) + 1)
    for length in lengths:
        cut = length if operator[0] == "#" else len(text) - length
        part, rest = (text[:cut], text[cut:]) if operator[0] == "#" else (text[cut:], text[:cut])
        if (fits := matches(part, pattern)) is not False:
            return rest if fits else None
    return text
