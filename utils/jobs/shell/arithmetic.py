"""`$(( ))`: whole numbers of 64 bits, with bash's operators and their order."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable

from ...sources.limits import DEPTH

_TOKEN = re.compile(r"\s*(\w+(?:#\w+)?|\*\*|<<|>>|<=|>=|==|!=|&&|\|\||\+\+|--|\S)")
_BITS = 64


class NoAnswerError(Exception):
    """Only running could tell, or bash would refuse it. Its text is the cause, if there is one to name."""


def _quotient(left: int, right: int) -> int:
    """It is cut towards zero, where Python's is rounded down."""
    if not right:
        raise NoAnswerError
    whole = abs(left) // abs(right)
    return whole if (left < 0) == (right < 0) else -whole


def _power(base: int, exponent: int) -> int:
    if exponent < 0:
        raise NoAnswerError
    return pow(base, exponent, 1 << _BITS)


# From those that bind least to those that bind most.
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


def _wrapped(number: int) -> int:
    half = 1 << (_BITS - 1)
    return (int(number) + half) % (2 * half) - half


def evaluated(text: str, text_of: Callable[[str], str], depth: int = 0) -> int:
    """`text_of` gives a variable's text, which is an expression too. Either raises a NoAnswerError."""
    expression = _Expression(text, text_of, depth)
    number = expression.choice() if expression.tokens else 0
    if expression.tokens:
        raise NoAnswerError
    return number


class _Expression:
    def __init__(self, text: str, text_of: Callable[[str], str], depth: int) -> None:
        self.tokens = _TOKEN.findall(text)[::-1]
        self.text_of = text_of
        self.depth = depth

    def _take(self, sign: str) -> bool:
        return self.tokens[-1:] == [sign] and bool(self.tokens.pop())

    def choice(self) -> int:
        number = self._binary(0)
        if not self._take("?"):
            return number
        first = self._deeper(self.choice)
        if not self._take(":"):
            raise NoAnswerError
        second = self._deeper(self.choice)
        return first if number else second

    def _binary(self, least: int) -> int:
        number = self._deeper(self._operand)
        while self.tokens:
            if self.tokens[-1] in ("++", "--") and len(self.tokens) > 1 and self.tokens[-2][0].isdigit():
                self.tokens[-1:] = list(self.tokens[-1])  # As in 5--3.
            level, function = _BINARY.get(self.tokens[-1], (-1, _power))
            if level < least:
                break
            next_level = level if self.tokens.pop() == "**" else level + 1
            number = _wrapped(function(number, self._deeper(self._binary, next_level)))
        return number

    def _deeper(self, read: Callable[..., int], *arguments: int) -> int:
        self.depth += 1
        if self.depth > DEPTH:
            raise NoAnswerError
        number = read(*arguments)
        self.depth -= 1
        return number

    def _operand(self) -> int:
        token = self.tokens.pop() if self.tokens else ""
        if token in _UNARY:
            return _wrapped(_UNARY[token](self._deeper(self._operand)))
        if token == "(":
            number = self.choice()
            if not self._take(")"):
                raise NoAnswerError
            return number
        if re.fullmatch(r"[A-Za-z_]\w*", token):
            return evaluated(self.text_of(token), self.text_of, self.depth)
        return _wrapped(_number(token))


def _number(token: str) -> int:
    base, _, digits = token.rpartition("#")
    try:
        if base or "_" in token:
            return int(digits, int(base))
        return int(token, 16) if token[:2].lower() == "0x" else int(token, 8 if token.startswith("0") else 10)
    except ValueError:
        raise NoAnswerError from None
