"""Gin's values and statements, parsed by gin-config and kept symbolic. Nothing that a file names is imported."""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from ...problems import ConfigError, Origin, printable, refusal
from ...sources.limits import DEPTH, Budget, too_deep

_LARGEST = 10**90  # As in YAML, a whole number has fewer than 100 digits.
_TOKENS = re.compile(
    r"""#[^\n]*|(?P<include>^[ \t]*include[ \t]*)?"""
    r"""(?P<text>'''.*?(?:'''|\Z)|\"\"\".*?(?:\"\"\"|\Z)|'[^'\\\n]*(?:\\.[^'\\\n]*)*'?|"[^"\\\n]*(?:\\.[^"\\\n]*)*"?)"""
    r"""|[][(){},=:]|\bimport\b""",
    re.MULTILINE | re.DOTALL,
)


@dataclass(frozen=True)
class Macro:
    name: str

    def __repr__(self) -> str:
        return f"%{self.name}"


@dataclass(frozen=True)
class Reference:
    name: str
    call: bool

    def __repr__(self) -> str:
        if self.call:
            return f"@{self.name}()"
        return f"@{self.name}"


class _Symbols:
    """gin's parser asks its delegate to make these."""

    configurable_reference = Reference
    macro = Macro


def measure(text: str, origin: Origin, budget: Budget) -> list[tuple[str, int]]:
    """Charge a text to the budget before gin's slow, recursive parser sees it. Returns its includes and their lines."""
    includes = []
    depth = run = counted = 0
    line = 1
    budget.spend(0, len(text), origin)
    for token in _TOKENS.finditer(text):
        line, counted = line + text.count("\n", counted, token.start()), token.start()
        where = Origin(origin.source, line) if origin.line else origin
        if token["include"]:
            includes.append((token["text"].strip("'\""), line))
        elif token["text"]:
            budget.spend(run, 0, where)  # gin joins adjacent strings in quadratic time.
            run += 1
        elif token[0] in "([{":
            depth += 1
            if depth > DEPTH:
                raise too_deep(where)
        elif token[0] in ")]}":
            depth = max(depth - 1, 0)
        elif token[0][0] != "#":
            run = 0
            budget.spend(1, 0, where)
    return includes


def statements(text: str, origin: Origin) -> list[Any]:
    """Parse a text that has been measured."""
    from gin import config_parser

    parser = None
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Python warns of '\d', which gin accepts.
            parser = config_parser.ConfigParser(text + "\n", _Symbols)
            found = []
            for statement in parser:
                if any(type(inner) is int and abs(inner) >= _LARGEST for inner in walk(getattr(statement, "value", 0))):
                    raise SyntaxError("this number is too large", ("", statement.location.line_num, 0, ""))
                found.append(statement)
            return found
    except Exception as error:  # The tokenizer and the parser raise all sorts.
        line = getattr(error, "lineno", None) or (
            parser.current_token.start[0] if parser and parser.current_token else 1
        )
        message = " ".join(str(error.args[0] if error.args else error).split())
        if token := re.search(r"Failed to parse token '(.*)'", message):
            message = f"{printable(token[1])} is not a value; text needs quotes, a macro %, and a reference @"
        elif "Unable to parse value" in message or "Expected newline" in message:
            message = "the value cannot be read; text needs quotes, and there is no arithmetic"
        if origin.line:
            where = Origin(origin.source, max(1, min(line, text.rstrip().count("\n") + 1)))
        else:
            where = origin
        raise refusal("bad-syntax", f"not valid gin: {printable(message, 200)}", where) from None


def parse_value(text: str, origin: Origin) -> Any:
    if match := re.fullmatch(r"([%@])([A-Za-z_]\w*(?:[./][A-Za-z_]\w*)*)(\(\))?", text, re.ASCII):
        if match[1] == "@":
            return Reference(match[2], bool(match[3]))
        if not match[3]:
            return Macro(match[2])
    measure(text, origin, Budget())
    found = statements(f"value = {text}", origin)
    if len(found) != 1:
        raise refusal("bad-syntax", "not valid gin: expected one value", origin)
    return found[0].value


def gin_text(value: Any) -> str:
    """A value as gin writes it."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{gin_text(key)}: {gin_text(item)}" for key, item in value.items()) + "}"
    if isinstance(value, (list, tuple)):
        items = ", ".join(map(gin_text, value))
        if isinstance(value, list):
            return f"[{items}]"
        if len(value) == 1:
            return f"({items},)"
        return f"({items})"
    if isinstance(value, (float, complex)):
        return repr(value).replace("inf", "1e999")
    return repr(value)


def walk(value: Any) -> Iterator[Any]:
    """The single values inside a value."""
    if isinstance(value, (dict, list, tuple)):
        for item in value.items() if isinstance(value, dict) else value:
            yield from walk(item)
    else:
        yield value


def mapped(value: Any, change: Callable[[Any], Any]) -> Any:
    """A value with each single value inside it changed."""
    if isinstance(value, dict):
        return {mapped(key, change): mapped(item, change) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return type(value)(mapped(item, change) for item in value)
    return change(value)


def _is_gin_text(text: str) -> bool:
    return text.startswith(("%", "@", "(", "[", "{", "'", '"'))


def to_plain(value: Any) -> Any:
    """A gin value for YAML or JSON. What they have no form for, such as a macro or a tuple, is a string of gin."""
    if isinstance(value, list):
        return [to_plain(item) for item in value]
    if isinstance(value, dict) and all(isinstance(key, str) and key[:1].isalpha() for key in value):
        return {key: to_plain(item) for key, item in value.items()}
    if value is None or isinstance(value, (bool, int, float)):
        return value
    if isinstance(value, str) and not _is_gin_text(value) and value.isprintable():
        return value
    text = gin_text(value)
    if _is_gin_text(text):
        return text
    return f"({text})"


def from_plain(value: Any) -> Any:
    """The reverse of `to_plain`. Raises ValueError."""
    if isinstance(value, list):
        return [from_plain(item) for item in value]
    if isinstance(value, dict):
        return {key: from_plain(item) for key, item in value.items()}
    if isinstance(value, str) and _is_gin_text(value):
        try:
            return parse_value(value, Origin(""))
        except ConfigError as error:
            raise ValueError(error.problems[0].message) from None
    if value != value:
        raise ValueError("gin has no NaN")
    return value
