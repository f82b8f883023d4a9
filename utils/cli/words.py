"""Puts other spellings of a command line into the usual one: files without `--config`, and flags for gin."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

from ..problems import Origin, printable, refusal
from ..sources.command_line import Option
from ..systems.registry import suffixes
from .arguments import GIN_BINDINGS


def _has_a_suffix(word: str) -> bool:
    return word.lower().endswith(suffixes())


def names_a_config(word: str) -> bool:
    """A file, a model's folder, or a model on the Hub."""
    return _has_a_suffix(word) or "/" in word or os.path.isfile(os.path.join(word, "config.json"))


def with_leading_files(words: Sequence[str], options: Sequence[Option], *, needs_suffix: bool = False) -> list[str]:
    """`base.yaml --layers 4` as `--config=base.yaml --layers 4`. These options may come before a file."""
    is_file = _has_a_suffix if needs_suffix else names_a_config
    result = list(words)
    by_name = {name.replace("_", "-"): option for option in options for name in option.names}
    is_a_value = False
    for index, word in enumerate(words):
        name, equals, _ = word.partition("=")
        if is_a_value:
            is_a_value = False
        elif option := by_name.get(name.replace("_", "-")):
            is_a_value = not (option.is_switch or equals)
        elif word.startswith("-"):
            break
        elif is_file(word) and not (equals and not os.path.exists(word)):
            result[index] = f"--config={word}"
    return result


def with_bindings_as_flags(words: Sequence[str]) -> list[str]:
    """`--gin_bindings 'A = 1'` as `--gin.A=1`, in its place among the other bindings."""
    result: list[str] = []
    waiting = list(reversed(words))
    while waiting and waiting[-1] != "--":
        word = waiting.pop()
        name, equals, text = word.partition("=")
        if name.replace("-", "_") != GIN_BINDINGS.name.replace("-", "_"):
            result.append(word)
        elif equals or (waiting and not waiting[-1].startswith("--")):
            result += _as_flags(text if equals else waiting.pop())
        else:
            raise refusal("usage", "expected one argument", Origin(GIN_BINDINGS.name))
    return [*result, *reversed(waiting)]


def _as_flags(text: str) -> list[str]:
    """Each line that starts with `NAME =` starts a binding."""
    before, *parts = re.split(r"(?m)^[ \t]*([\w./]+)[ \t]*=", text)
    if before.strip():
        raise refusal("usage", f'"{printable(before.strip())}" is not NAME=VALUE', Origin(GIN_BINDINGS.name))
    return [f"--gin.{name}={value.strip()}" for name, value in zip(parts[::2], parts[1::2], strict=True)]


def without_help_topic(words: Sequence[str]) -> tuple[list[str], str]:
    """Return a command line without the word that follows `--help`, and that word."""
    before_tail = words[: words.index("--")] if "--" in words else words
    for index, word in enumerate(before_tail):
        name, equals, topic = word.partition("=")
        if name == "--help" and equals:
            return [*words[:index], name, *words[index + 1 :]], topic
        topic = "".join(before_tail[index + 1 : index + 2])
        if word in ("--help", "-h") and topic and not topic.startswith("-") and not names_a_config(topic):
            return [*words[: index + 1], *words[index + 2 :]], topic
    return list(words), ""
