"""`$(( ))`: whole numbers of 64 bits, with bash's operators and their order."""

from __future__ import annotations

import functools
import operator
import re
from collections.abc import Callable
from typing import Protocol

from ...sources.limits import DEPTH
from .scanner import SUBSCRIPT

_NAME = r"[A-Za-z_][A-Za-z_0-9]*"
_ASSIGNS = r"(?:[-+*/%&|^]|<<|>>)?=(?!=)"
_STEPS = r"\+\+|--"
# Two signs are a step only beside a name, so `5--3` is a subtraction.
_TOKEN = re.compile(
    rf"{_NAME}\s*(?:{_STEPS})|(?:{_STEPS})\s*{_NAME}|\w+(?:#\w+)?|[<>=!]=|{_ASSIGNS}|\*\*|<<|>>|&&|\|\||\S"
)
_CHANGED = rf"\b(?P<name>{_NAME})(?:{SUBSCRIPT})?\s*(?:{_ASSIGNS}|{_STEPS})|(?:{_STEPS})\s*(?=({_NAME}))"
_BITS = 64


class NoAnswerError(Exception):
    """Only running could tell the value, or bash would refuse the expression. The text is the cause, if any."""


class Variables(Protocol):
    def read(self, name: str) -> str:
        """Return a variable's text, which is an expression too, or raise a NoAnswerError."""

    def write(self, name: str, number: int) -> None:
        """Set a variable."""


def _quotient(left: int, right: int) -> int:
    """Divide as bash does, which cuts towards zero where Python rounds down."""
    if not right:
        raise NoAnswerError
    whole = abs(left) // abs(right)
    if (left < 0) == (right < 0):
        return whole
    return -whole


def _power(base: int, exponent: int) -> int:
    if exponent < 0:
        raise NoAnswerError
    return pow(base, exponent, 1 << _BITS)


# The operators that bind least come first.
_LEVELS: list[dict[str, Callable[[int, int], int]]] = [
    {"||": lambda left, right: bool(left or right)},
    {"&&": lambda left, right: bool(left and right)},
    {"|": operator.or_},
    {"^": operator.xor},
    {"&": operator.and_},
    {"==": operator.eq, "!=": operator.ne},
    {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge},
    {"<<": lambda left, right: left << right % _BITS, ">>": lambda left, right: left >> right % _BITS},
    {"+": operator.add, "-": operator.sub},
    {"*": operator.mul, "/": _quotient, "%": lambda left, right: left - right * _quotient(left, right)},
    {"**": _power},
]
_BINARY = {sign: (level, function) for level, signs in enumerate(_LEVELS) for sign, function in signs.items()}
_UNARY: dict[str, Callable[[int], int]] = {
    "-": operator.neg,
    "+": operator.pos,
    "!": operator.not_,
    "~": operator.invert,
}


def evaluate(text: str, variables: Variables, depth: int = 0) -> int:
    """Return the value of an expression and make its assignments, or raise a NoAnswerError."""
    expression = _Expression(text, variables, depth)
    if not expression.tokens:
        return 0
    number = expression.sequence()
    if expression.tokens:
        raise NoAnswerError
    return number


def names_changed_in(text: str) -> list[str]:
    """Return the variables that an expression may set."""
    return [found["name"] or found[3] for found in re.finditer(_CHANGED, text)]


class _Expression:
    """Evaluates while it parses. `tokens` holds those that are left, with the next one last."""

    def __init__(self, text: str, variables: Variables, depth: int) -> None:
        self.tokens: list[str] = _TOKEN.findall(text)[::-1]
        self.variables = variables
        self.depth = depth
        # The side of `&&`, `||` or `? :` that does not count is parsed, but reads and sets nothing.
        self.is_skipping = False

    def _take(self, sign: str) -> bool:
        if self.tokens[-1:] != [sign]:
            return False
        self.tokens.pop()
        return True

    def _expect(self, sign: str) -> None:
        if not self._take(sign):
            raise NoAnswerError

    def _nested(self, read: Callable[[], int], *, is_skipped: bool = False) -> int:
        if self.depth >= DEPTH:
            raise NoAnswerError
        was_skipping = self.is_skipping
        self.depth, self.is_skipping = self.depth + 1, was_skipping or is_skipped
        number = read()
        self.depth, self.is_skipping = self.depth - 1, was_skipping
        return number

    def sequence(self) -> int:
        number = self._assignment()
        while self._take(","):
            number = self._assignment()
        return number

    def _assignment(self) -> int:
        if len(self.tokens) < 2 or not (re.fullmatch(_NAME, self.tokens[-1]) and re.match(_ASSIGNS, self.tokens[-2])):
            return self._choice()
        name, sign = self.tokens.pop(), self.tokens.pop().removesuffix("=")
        if not sign:
            return self._write(name, self._nested(self._assignment))
        old = self._read(name)
        return self._write(name, self._apply(sign, old, self._nested(self._assignment)))

    def _choice(self) -> int:
        condition = self._binary(0)
        if not self._take("?"):
            return condition
        first = self._nested(self.sequence, is_skipped=not condition)
        self._expect(":")
        second = self._nested(self._choice, is_skipped=bool(condition))
        if condition:
            return first
        return second

    def _binary(self, least_level: int) -> int:
        number = self._nested(self._operand)
        while self.tokens and self.tokens[-1] in _BINARY and _BINARY[self.tokens[-1]][0] >= least_level:
            sign = self.tokens.pop()
            level = _BINARY[sign][0]
            if sign != "**":  # All the others group from the left.
                level += 1
            is_decided = (sign, bool(number)) in (("&&", False), ("||", True))
            right = self._nested(functools.partial(self._binary, level), is_skipped=is_decided)
            number = self._apply(sign, number, right)
        return number

    def _apply(self, sign: str, left: int, right: int) -> int:
        if self.is_skipping:
            return 0
        return _wrapped(_BINARY[sign][1](left, right))

    def _operand(self) -> int:
        if not self.tokens:
            raise NoAnswerError
        token = self.tokens.pop()
        if token in _UNARY:
            return _wrapped(_UNARY[token](self._nested(self._operand)))
        if token == "(":
            number = self.sequence()
            self._expect(")")
            return number
        if re.fullmatch(_NAME, token):
            return self._read(token)
        if step := re.search(_STEPS, token):
            name = token.strip("+- \t\n")
            old = self._read(name)
            new = self._write(name, self._apply(step[0][0], old, 1))
            if token.startswith(name):
                return old
            return new
        return _wrapped(_number(token))

    def _read(self, name: str) -> int:
        if self.is_skipping:
            return 0
        return evaluate(self.variables.read(name), self.variables, self.depth + 1)

    def _write(self, name: str, number: int) -> int:
        if not self.is_skipping:
            self.variables.write(name, number)
        return number


def _wrapped(number: int) -> int:
    half = 1 << (_BITS - 1)
    return (int(number) + half) % (2 * half) - half


def _number(token: str) -> int:
    base, _, digits = token.rpartition("#")
    if "_" in token or not token.isascii():  # Python reads more as a number than bash does.
        raise NoAnswerError
    try:
        if base:
            return int(digits, int(base))
        if token.lower().startswith("0x"):
            return int(token, 16)
        if token.startswith("0"):
            return int(token, 8)
        return int(token)
    except ValueError:
        raise NoAnswerError from None
