"""One scalar where a list or a section is expected: what it stands for, or how to write what was meant."""

from __future__ import annotations

import re

from ..schema.types import Type
from ..sources.limits import VALUES
from ..sources.nodes import PLAIN, QUOTED, WORD, Node, Object, Scalar
from .convert import is_null


def clears(node: Scalar, item: Type) -> bool:
    """Whether a scalar for a list means null, and not a list of one element. Text takes what a text field would."""
    return is_null(node) and (not item.takes_text or (node.style == PLAIN and node.text != "None"))


def as_elements(node: Scalar, item: Type) -> list[Node] | None:
    """One scalar as a list: `a,b`, and `1 2` for numbers. None for `10,000`, which may be one number."""
    text = node.text
    if isinstance(node, Object) or not (item.is_scalar or item.kind == "any"):
        return [node]
    if item.takes_text or item.kind == "any" or any(" " in name for option in item.options for name in option.choices):
        if node.style == QUOTED or "," not in text:
            return [node]
        words = [word.strip() for word in text.split(",", VALUES)]
    elif re.fullmatch(r"[1-9]\d{0,2}(,\d{3})*,0\d\d(,\d{3})*", text[:100]):
        return None
    else:
        words = re.split(r"\s*,\s*|\s+", text.strip(), maxsplit=VALUES)
    return [Scalar(word, WORD, node.origin) for word in (words[:-1] if len(words) > 1 and not words[-1] else words)]


def hint_for(node: Scalar, type_: Type) -> str:
    if type_.takes_list:
        return "; write [] for an empty list" if not node.text or is_null(node) else ""
    if re.match(r"[\w.-]+(:\S|\s*=)", node.text):
        return "; write `key: value`, with a space after the colon"
    if len(type_.sections) > 1:
        return "; its variants are " + ", ".join(section.name for section in type_.sections)
    return "; write {} to switch it on with its defaults" if "none" in type_.kinds else ""
