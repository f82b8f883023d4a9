"""One scalar where a list, a dict or a section may stand: what it is short for."""

from __future__ import annotations

import re

from ..problems import ConfigError, Problem, Severity, printable, problem_at
from ..schema.paths import RESERVED_TAG
from ..schema.types import Refused, Type
from ..schema.variant_names import variant_named, variant_names
from ..sources.files import SUFFIXES
from ..sources.limits import VALUES, Budget, LimitError
from ..sources.nodes import PLAIN, QUOTED, WORD, Items, Node, Object, Scalar, Table
from ..sources.presets import EXTENDS
from ..sources.yaml_reader import read_yaml
from .convert import describe, is_null, mismatch


def written_out(node: Scalar, type_: Type, budget: Budget, problems: list[Problem]) -> Node:
    """The collection that a scalar is short for, or the scalar itself. Raises Refused, with a whole message."""
    if type_.kind == "coded" or (isinstance(node, Object) and (node.verbatim or not type_.takes_list)):
        return node
    if collection := _in_brackets(node, type_, budget, problems):
        return collection
    if "any" in type_.kinds or (is_null(node) and "none" in type_.kinds):
        return node
    if type_.sections and (table := _as_section(node, type_)):
        return table
    if items := _as_list(node, type_, budget, problems):
        return items
    if type_.takes_scalar:
        return node
    raise Refused(mismatch(describe(node), type_) + _hint(node, type_))


def _as_section(node: Scalar, type_: Type) -> Table | None:
    """A variant's name, or the name of a file that holds the section. Where text may stand, only a variant counts."""
    may_be_text = type_.takes_text or any(option.item(0).takes_text for option in type_.lists())
    may_be_named = type_.has_variants or (not may_be_text and type_.sections[0].has_subclasses())
    if may_be_named and variant_named(type_, node.text):
        return Table({RESERVED_TAG: node}, node.origin)
    if not may_be_text and node.text.lower().endswith(SUFFIXES):
        return Table({EXTENDS: node}, node.origin)
    return None


def _in_brackets(node: Scalar, type_: Type, budget: Budget, problems: list[Problem]) -> Node | None:
    """A flag's `[1, 2]` or `{a: 1}`, read as YAML."""
    bracket = node.text.lstrip()[:1]
    if node.style != WORD or bracket not in ("[", "{"):
        return None
    try:
        document = read_yaml(node.text, node.origin, budget)
    except LimitError:
        raise
    except ConfigError as error:
        may_be_text = any(inner.takes_text for option in type_.options for inner in (option, *option.members))
        if may_be_text:
            return None
        raise Refused(error.problems[0].message) from None
    problems += [duplicate.problem for duplicate in document.duplicates]
    if bracket == "[" and type_.takes_text and not type_.takes_list:
        return None
    if isinstance(document.root, Items) and type_.as_list().item(0).takes_text and _looks_like_a_token(node.text):
        message = (
            f"{describe(node)} is read as a list of one; for the text with its brackets, write '[\"{node.text}\"]'"
        )
        problems.append(
            problem_at("doubtful-value", node.origin, (), printable(message, 300), severity=Severity.WARNING)
        )
    return document.root


def _looks_like_a_token(text: str) -> bool:
    """Such as `[INST]` and `[/b]`. `[wandb]` is a list, as it is for Hydra."""
    inside = text.strip()[1:-1]
    return re.fullmatch(r"[^][{},'\"$]+", inside) is not None and (inside.isupper() or not inside[0].isalnum())


def _as_list(node: Scalar, type_: Type, budget: Budget, problems: list[Problem]) -> Items | None:
    if not (type_.takes_list or (type_.positional_section() and "," in node.text)) or not node.text:
        return None
    item = type_.as_list().item(0)
    if _means_null(node, item):
        return None
    elements = _elements(node, item)
    budget.spend(len(elements) - 1, 0, node.origin)
    # Where the field takes a single value too, that is meant, unless it is several things that are not text.
    if type_.takes_scalar and (len(elements) == 1 or type_.takes_text):
        return None
    if len(elements) > 1 and item.takes_text and node.style == WORD and ", " in node.text:
        message = f"{describe(node)} is read as {len(elements)} values; write '[\"{printable(node.text)}\"]' for one"
        problems.append(problem_at("doubtful-value", node.origin, (), message, severity=Severity.WARNING))
    return Items(elements, node.origin)


def _means_null(node: Scalar, item: Type) -> bool:
    """Null, and not a list of one element. A list of text takes what a text field would."""
    if item.takes_text:
        return is_null(node) and node.style == PLAIN and node.text != "None"
    return is_null(node)


def _elements(node: Scalar, item: Type) -> list[Node]:
    """`a,b` is two elements, and so is `1 2` where an element cannot hold a space."""
    if isinstance(node, Object) or not (item.is_scalar or item.kind == "any"):
        return [node]
    if _may_hold_spaces(item):
        if node.style == QUOTED or "," not in node.text or _is_sentence(node.text):
            return [node]
        words = [word.strip() for word in node.text.split(",", VALUES)]
    elif re.fullmatch(r"[1-9]\d{0,2}(,\d{3})*,0\d\d(,\d{3})*", node.text[:100]):
        raise Refused(f"{describe(node)} could be one number or several; use _ or [ ]")
    else:
        words = re.split(r"\s*,\s*|\s+", node.text.strip(), maxsplit=VALUES)
    if len(words) > 1 and not words[-1]:  # A comma at the end.
        words.pop()
    return [Scalar(word, WORD, node.origin) for word in words]


def _is_sentence(text: str) -> bool:
    """A space follows a comma, and the parts are not just single words of one kind: `Hello, my name is`, not `a, b`."""
    if ", " not in text:
        return False
    parts = [part.strip() for part in text.split(",", VALUES)]
    has_phrases = any(" " in part for part in parts) or text.endswith(("!", "?", "."))
    return has_phrases or (parts[0].istitle() and parts[1].islower())


def _may_hold_spaces(item: Type) -> bool:
    names = (name for option in item.options for name in option.choices)
    return item.takes_text or item.kind == "any" or any(" " in name for name in names)


def _hint(node: Scalar, type_: Type) -> str:
    if type_.takes_list:
        if not node.text or is_null(node):
            return "; write [] for an empty list"
        return ""
    if re.match(r"[\w.-]+(:\S|\s*=)", node.text):
        return "; write `key: value`, with a space after the colon"
    if type_.has_variants or any(section.has_subclasses() for section in type_.sections):
        return f"; its variants are {variant_names(type_)}"
    if "none" in type_.kinds:
        return "; write {} to switch it on with its defaults"
    return ""
