"""`$NAME` and `${NAME...}`: a variable's value, and the operators that change it."""

from __future__ import annotations

import os
import re
from typing import TYPE_CHECKING

from .conditions import matches
from .scanner import SUBSCRIPT, Word
from .text import Piece, Text, cause_in, is_many, joined, known, unknown
from .variables import ARGUMENTS, INTEGER, SCRIPT_NAME, Variable

if TYPE_CHECKING:
    from .expansion import Expander

_PARAMETER = re.compile(rf"(?P<length>#(?=[\w@*]))?(?P<name>[A-Za-z_]\w*|\d{{1,9}}|[@*#])(?:{SUBSCRIPT})?", re.ASCII)
_DEFAULTS = re.compile(r":?[-=+?]")
# Trying a pattern on every part of a longer text would take too long.
_LONGEST_TRIMMED = 500


class Parameter:
    """One expansion, whose variable is looked up when it is made.

    `values` has the elements that it selects. That is one text, or none if it is unset, unless it is a list.
    """

    def __init__(self, expander: Expander, construct: Word) -> None:
        self.expander = expander
        self.state = expander.state
        self.construct = construct
        inner = construct.between(construct.start + 1, construct.end)
        if inner.text.startswith("{"):
            inner = construct.between(construct.start + 2, construct.end - 1)
        found = inner.match(_PARAMETER)
        self.name = self.index = ""
        self.is_length = self.is_inherited = False
        self.operator = inner.between(inner.end, inner.end)
        self.values: list[Text] = [(unknown(construct.written, is_many=inner.text.startswith("!")),)]
        if found:
            self.name, self.index = found["name"], found["index"] or ""
            self.is_length = bool(found["length"]) or self.name == "#"
            self.operator = inner.between(found.end(), inner.end)
            self.values = self._look_up(inner.between(*found.span("index")))

    @property
    def is_list(self) -> bool:
        return self.name in ("@", "*", "#") or self.index in ("@", "*")

    @property
    def is_joined(self) -> bool:
        """Whether its elements make one word in double quotes."""
        return "@" not in (self.name, self.index)

    def joiner(self) -> Piece:
        """Return what stands between the elements where they make one text."""
        separators = self.state.separators()
        if separators is None or not (self.is_joined or separators.startswith(" ")):
            return unknown(" ", "$IFS")
        return Piece(separators[:1])

    def _look_up(self, index: Word) -> list[Text]:
        position: int | None = 0
        name = self.name
        if name.isdecimal() and name != SCRIPT_NAME:
            name, position = ARGUMENTS, int(name) - 1
        elif name in ("*", "#"):
            name = ARGUMENTS
        elif self.index and not self.is_list:
            position = self.expander.number(index)

        variable = self._variable(name)
        self.is_inherited = variable.is_inherited
        if variable.is_inherited:
            return [(unknown(self.construct.written, f"${self.name}", is_many=self.is_list),)]
        if self.is_list:
            return list(variable.elements)
        if position is None:
            return [self._unknown()]
        value = variable.element(position)
        if value is None:
            return []
        return [value]

    def _variable(self, name: str) -> Variable:
        """Return a variable. A few that are unknown still lead to a folder here, from which a file can be sourced."""
        reading = self.expander.reading
        if name == "PWD":
            path = self.state.folder
        elif name == "SLURM_SUBMIT_DIR" and self.state.get(name).is_inherited:
            path = ""
        elif name == "BASH_SOURCE" and self.index in ("", "0"):
            path = reading.files.paths.get(self.construct.scanner.source.name)
        else:
            return reading.look_up(self.state, name)
        return Variable(((unknown(self.construct.written, f"${name}")._replace(path=path),),))

    def _unknown(self, cause: str = "") -> Text:
        return (unknown(self.construct.written, cause, is_many=self.is_list and not self.is_length),)

    def replacement(self) -> Word | None:
        """Return the word that stands for the variable, as in `${X:-word}`, if that is what counts."""
        operator = self.operator.match(_DEFAULTS)
        if operator is None or self.is_length:
            return None
        sign, word = operator[0][-1], self.operator.between(operator.end(), self.operator.end)
        is_set = self._is_set(needs_text=operator[0].startswith(":"))
        if self.is_inherited and sign in "-=" and self.expander.reading.takes_default(self.state, self.name):
            is_set = False

        if is_set is None:
            self._expand_in_doubt(word)
            if sign == "+":
                self.values = [self._unknown(self._cause())]
        elif is_set == (sign == "+"):
            if sign in "-+":
                return word
            self.values = [self._unknown()]  # After `?`, bash stops here.
            if sign == "=":
                self._assign_default(word)
        elif sign == "+":
            self.values = []
        return None

    def _is_set(self, *, needs_text: bool) -> bool | None:
        for text in self.values:
            if any(piece.text and not piece.cause for piece in text):
                return True
        if self._cause() or (needs_text and len(self.values) > 1):
            return None
        return bool(self.values) and not needs_text

    def _expand_in_doubt(self, word: Word) -> None:
        """A word that may or may not be expanded leaves unknown whatever it would assign."""
        if re.search(r"=|\+\+|--", word.text) and "$" in word.text:
            before = dict(self.state.variables)
            self.expander.single(word)
            for name, variable in list(self.state.variables.items()):
                if variable is not before.get(name):
                    self.state.forget(name, self._cause() or word.assignment_cause)

    def _assign_default(self, word: Word) -> None:
        if not self.name.isidentifier():  # bash refuses to set an argument in this way.
            return
        if self.index or self.state.get(self.name).attributes & {INTEGER}:
            self.state.forget(self.name, word.assignment_cause)
        else:
            self.state.assign_first(self.name, self.expander.single(word), word.assignment_cause)
            self.values = [self.state.get(self.name).element(0) or ()]

    def _cause(self) -> str:
        return cause_in(piece for text in self.values for piece in text)

    def elements(self) -> list[Text]:
        """Return what the expansion gives where no replacement counts."""
        operator = self.operator.text
        if not self.is_length and (not operator or self.operator.match(_DEFAULTS)):
            return self.values
        if self.is_list and not any(map(is_many, self.values)):
            if self.is_length and not operator:
                return [(Piece(str(len(self.values))),)]
            if operator.startswith(":") and not self.is_length:
                return self._some_elements()
        if operator == "%/*" and (folder := self._folder()) is not None:
            return [(self._unknown()[0]._replace(path=folder),)]
        if self._cause() or any(map(is_many, self.values)) or (self.is_length and operator):
            return [self._unknown(self._cause())]

        if self.is_length and not self.values:
            return [(Piece("0"),)]
        changed: list[Text] = []
        for text in self.values:
            characters = self._changed(joined(text))
            if characters is None:
                return [self._unknown()]
            changed.append((Piece(characters),))
        return changed

    def _folder(self) -> str | None:
        """Return the folder of a path such as `$0`, if it leads to a file here."""
        if len(self.values) == 1 and len(self.values[0]) == 1 and self.values[0][0].path:
            return os.path.dirname(self.values[0][0].path)
        return None

    def _some_elements(self) -> list[Text]:
        """Return those of `${X[@]:start:count}`. Of a variable that is no array, bash takes characters."""
        values = self.values
        if self.name in ("@", "*"):
            values = [self._unknown(), *values]  # The arguments are counted from `$0`.
        elif not self.state.get(self.name).is_array:
            return [self._unknown()]
        span = self._span(len(values), may_end_early=False)
        if span is None:
            return [self._unknown()]
        return values[span]

    def _span(self, length: int, *, may_end_early: bool) -> slice | None:
        """Return the span of `:start:count`. If `may_end_early`, a negative count is an end, counted from the back."""
        operator = self.operator
        written_start, has_count, _ = operator.text[1:].partition(":")
        colon = operator.start + 1 + len(written_start)
        start = self.expander.number(operator.between(operator.start + 1, colon))
        count: int | None = length
        if has_count:
            count = self.expander.number(operator.between(colon + 1, operator.end))
        if start is None or count is None:
            return None
        if start < -length:
            return slice(0)
        if start < 0:
            start += length
        if count >= 0:
            return slice(start, start + count)
        if may_end_early and start <= length + count:
            return slice(start, count)
        return None

    def _changed(self, text: str) -> str | None:
        """Return a known text as the operator changes it, or None if that is not followed."""
        if not text.isascii():  # Lengths and cases depend on the locale.
            return None
        if self.is_length:
            return str(len(text))
        operator = self.operator.text
        cases = {"^^": text.upper(), ",,": text.lower(), "^": text[:1].upper(), ",": text[:1].lower()}
        if operator in cases:
            return cases[operator] + text[len(cases[operator]) :]
        if operator.startswith(":") and (span := self._span(len(text), may_end_early=True)):
            return text[span]
        sign = self.operator.match(re.compile(r"##?|%%?|//?"))
        if sign is None:
            return None
        operand = self.operator.between(sign.end(), self.operator.end)
        if sign[0].startswith("/"):
            return self._replaced(text, operand, is_everywhere=sign[0] == "//")
        return _trimmed(text, self.expander.pattern(operand), sign[0])

    def _replaced(self, text: str, operand: Word, *, is_everywhere: bool) -> str | None:
        """Return a text after `/old/new`, where `old` is plain text and no pattern."""
        scanner, slash = operand.scanner, operand.start
        while slash < operand.end and scanner.text[slash] != "/":
            if scanner.text[slash] in "\\'\"`$":
                slash = scanner.construct_end(slash)
            else:
                slash += 1
        old = self.expander.pattern(operand.between(operand.start, slash))
        new = known(self.expander.single(operand.between(min(slash + 1, operand.end), operand.end)))
        # From bash 5.2 on, `&` in the new text stands for the old.
        if not old or new is None or re.search(r"[&\\]", new) or re.search(r"[*?[(\\]|^[#%]", old):
            return None
        if not is_everywhere:
            return text.replace(old, new, 1)
        self.expander.reading.budget.spend(0, text.count(old) * len(new), self.construct.origin)
        return text.replace(old, new)


def _trimmed(text: str, pattern: str | None, sign: str) -> str | None:
    """Return a text without the shortest start (#) or end (%) that fits, or the longest if the sign is doubled."""
    if len(text) > _LONGEST_TRIMMED:
        return None
    lengths = list(range(len(text) + 1))
    if len(sign) == 2:
        lengths.reverse()
    for length in lengths:
        if sign.startswith("#"):
            part, rest = text[:length], text[length:]
        else:
            part, rest = text[len(text) - length :], text[: len(text) - length]
        fits = matches(part, pattern)
        if fits is None:
            return None
        if fits:
            return rest
    return text
