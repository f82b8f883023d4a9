"""Megatron's flags in YAML, as its own tests keep them: `--flag: value` lines, alone or under `MODEL_ARGS`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from ...keytables.flags import Flag
from ...keytables.levels import Level
from ...problems import Origin
from ...sources.nodes import PLAIN, Argument, Items, Node, Scalar, Table, Unknown

FLAGS = "MODEL_ARGS"
RUNNER = "test_runner"  # The key under which the file's other sections are kept.
_VARIABLE = re.compile(r"\$(\{[^}]*\}|\w+)")


def flags_in(file: Table, level: Level) -> Iterator[Flag]:
    """Its runner writes a flag alone for `true`, and makes several words of `[a b]`."""
    for key, node in file.entries.items():
        is_switch = isinstance(node, Scalar) and node.text == "true"
        match = level.match(key)
        texts = _texts(node, is_list=match is not None and match.takes_list)
        words = [] if is_switch else [_word(text, node.origin) for text in texts]
        yield Flag(key, node.origin, words)


def is_words(node: Node) -> bool:
    """Whether a flag can be made of it. Otherwise the table says what is wrong."""
    if isinstance(node, Items):
        return all(isinstance(item, Scalar) for item in node.items)
    return isinstance(node, Scalar)


def _texts(node: Node, *, is_list: bool) -> list[str]:
    if isinstance(node, Items):
        scalars = [item for item in node.items if isinstance(item, Scalar)]
        return [text for item in scalars for text in (item.text.split() if item.style == PLAIN else [item.text])]
    assert isinstance(node, Scalar)
    if re.fullmatch(r"\[[^]]+\]", node.text):
        return node.text[1:-1].split()
    return node.text.split() if is_list or not node.text else [node.text]


def _word(text: str, origin: Origin) -> Argument:
    """The runner fills variables in."""
    if variable := _VARIABLE.search(text):
        return Unknown(text, origin, variable[0], text[: variable.start()])
    return Argument(text, origin)


def as_written(value: Any) -> Any:
    """A flag's value in such a file. A list of plain words is `[a b]`, and so is one word in brackets, once more."""
    if isinstance(value, list) and all(re.fullmatch(r"[^\s\]]+", str(item)) for item in value):
        return f"[{' '.join(map(str, value))}]" if value else True
    if isinstance(value, str) and re.fullmatch(r"\[[^]]+\]", value):
        return [value]
    return value


def as_words(flags: dict[str, Any]) -> list[str]:
    words = []
    for flag, value in flags.items():
        words.append(flag)
        if value is not True:
            words += map(str, value if isinstance(value, list) else [value])
    return words
