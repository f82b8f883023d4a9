"""The syntax of `${...}`, and which of those belong to another program."""

from __future__ import annotations

import re
from typing import Literal

from ..problems import closest
from ..schema.paths import follow
from ..schema.sections import Section, sections_in

ESCAPE = "$${"
# Not compiled here: most runs never meet a `${`.
PATTERN = (
    r"\$\$\{|\$\{(?:"
    r"env:(?P<variable>\w+)(?:,(?P<default>(?:[^{}]|\{[^{}]*\})*))?"
    r"|(?P<path>\.*[^\W\d][\w.-]*|\.+\d[\w.]*)"
    r"|(?P<sum>[\w .,+*/%()-]+)"
    r"|(?P<resolver>[a-z][\w.]*):(?![-=+?\d ])(?P<argument>[^{}]*)"  # Hydra's, and not the shell's `${x:-y}`.
    r")\}"
)
# In arithmetic: a number, or the path of a field or the name of a function.
OPERAND = r"(?P<number>(?:\d[\d_]*\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)|(?P<name>\.*[^\W\d][\w.]*)(?P<call>\s*\()?"

Meaning = Literal["escape", "variable", "path", "arithmetic", "text"]


def meaning_of(match: re.Match[str], root: Section) -> Meaning:
    """What is meant for another program, such as `${SCRATCH}`, is "text"."""
    if match[0] == ESCAPE:
        return "escape"
    if match["variable"]:
        return "variable"
    path = match["path"]
    if path and "-" in path and _is_subtraction(path, root):
        return "arithmetic"
    if path and _is_field(path, root):
        return "path"
    if match["sum"] and _is_arithmetic(match["sum"], root):
        return "arithmetic"
    return "text"


def _is_field(path: str, root: Section) -> bool:
    """A path is ours if it is relative, or starts with one of the root's keys, or has dots and nearly does."""
    head, dot, _ = path.partition(".")
    if not head or root.key(head) in root.fields or root.parts_with(head):
        return True
    return bool(dot and closest(head, root.key_names(), 0.75))


def _names_in(text: str) -> list[str]:
    return [found["name"] for found in re.finditer(OPERAND, text) if found["name"] and not found["call"]]


def _is_subtraction(path: str, root: Section) -> bool:
    """A hyphen stands for an underscore wherever that gives a field."""
    if path.startswith("."):
        return re.search(r"-[\d.]", path) is not None
    names = _names_in(path)
    return not follow(root.type, path.split(".")) and all(follow(root.type, name.split(".")) for name in names)


def _is_arithmetic(text: str, root: Section) -> bool:
    """The shell has `${name%suffix}` and `${name/a/b}`, in which no space stands and not every word is a field."""
    known = [_is_field(name, root) for name in _names_in(text)]
    if " " in text or "(" in text:
        return any(known) or (not known and re.search(r"\d", text) is not None)
    return bool(known) and all(known) and re.search(r"[-+*/%,]$", text) is None


def _is_a_deeper_field(name: str | None, root: Section) -> bool:
    sections = sections_in(root.type, set()) if name else ()
    return any(name in own.fields for section in sections for own in (section, *section.subclasses_in_use()))


def has_placeholder(text: str, root: Section) -> bool:
    return "${" in text and any(meaning_of(match, root) != "text" for match in re.finditer(PATTERN, text))


def escaped(text: str, root: Section) -> str:
    """Text that reads back as itself, and without a warning. What is meant for another program stays as it is."""
    pattern = re.compile(PATTERN)

    def escape(opening: re.Match[str]) -> str:
        start = opening.start()
        if text[start - 1 : start] == "$":
            return ESCAPE
        match = pattern.match(text, start)
        if match is None:
            return "${"
        is_doubtful = "." in (match["path"] or "") or match["resolver"] or _is_a_deeper_field(match["path"], root)
        if meaning_of(match, root) != "text" or (is_doubtful and root.dialect.escapes_doubtful_references):
            return ESCAPE
        return "${"

    return re.sub(r"\$\{", escape, text)
