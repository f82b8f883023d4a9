"""The syntax of `${model.hidden_size}` and `${env:NAME,default}`, and which `${...}` belong to another program."""

from __future__ import annotations

import re

from ..problems import closest
from ..schema.sections import Section

ESCAPE = "$${"
# Not compiled here: most runs never meet a `${`.
PATTERN = r"\$\$\{|\$\{(?:env:(?P<variable>\w+)(?:,(?P<default>(?:[^{}]|\{[^{}]*\})*))?|(?P<path>[^\W\d][\w.-]*))\}"


def is_ours(match: re.Match[str], root: Section) -> bool:
    """A path is ours if it starts with one of the root's fields, or has dots and nearly does. `${SCRATCH}` is not."""
    if not match["path"]:
        return True
    head, dot, _ = match["path"].partition(".")
    return root.key(head) in root.fields or bool(dot and closest(head, root.fields, 0.75))


def has_placeholder(text: str, root: Section) -> bool:
    return "${" in text and any(is_ours(match, root) for match in re.finditer(PATTERN, text))


def escaped(text: str, root: Section) -> str:
    """Text that reads back as itself. What is meant for another program stays as it is."""
    if "${" not in text:
        return text
    pattern = re.compile(PATTERN)

    def escape(opening: re.Match[str]) -> str:
        start = opening.start()
        match = pattern.match(text, start)
        draws_warning = match and "." in (match["path"] or "") and root.dialect.escapes_doubtful_references
        return ESCAPE if text[start - 1 : start] == "$" or draws_warning or (match and is_ours(match, root)) else "${"

    return re.sub(r"\$\{", escape, text)
