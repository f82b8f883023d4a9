"""A config.json of a known type, taken apart: its language model, and any towers."""

from __future__ import annotations

from typing import NamedTuple

from ...problems import Origin, Problem, Severity, printable, problem_at, refusal
from ...resolve.objects import node_of
from ...sources.nodes import Node, Table
from ..facts import facts_of
from ..families import TEXT_TYPE, is_multimodal, known, text_family
from ..sizes import Family
from .heads import architecture
from .view import View, plain, value_of


class UnmodelledError(Exception):
    """A part of a known family's file that adds weights which its blocks lack."""

    def __init__(self, origin: Origin, name: str, reason: str) -> None:
        self.origin = origin
        self.name = name
        self.reason = reason


class Parts(NamedTuple):
    name: str
    family: Family
    top: View
    text: View  # The same as `top`, in a model that has no other part.


def model_type(file: Table) -> str:
    name = value_of(file, "model_type")
    if name is None and "scale_emb" in file.entries and "dim_model_base" in file.entries:
        return "minicpm"  # Its first files have no model_type. These two keys are its own.
    if not isinstance(name, str) or not name:
        found = "is missing" if name is None else f"must be a name, not {printable(str(name))}"
        raise refusal("unknown-model", found, file.entries.get("model_type", file).origin, "model_type")
    return name


def _text_view(table: Table, name: str, family: Family) -> View:
    facts = facts_of(family.keys.like or name)
    return View(table, facts._replace(defaults=family.keys.over(facts.defaults) | {"model_type": name}))


def parts_of(file: Table, name: str, problems: list[Problem]) -> Parts:
    if family := text_family(name):
        view = _text_view(file, name, family)
        return Parts(name, family, view, view)
    from ..families.multimodal import MULTIMODAL

    top = View(file, facts_of(name))
    if MULTIMODAL[name].may_be_flat and top.get("text_config") is None:
        text_type, table = top.facts.sections["text_config"].type, file
    else:
        text_type, table = _inner(top, "text_config")
    if top.get("text_config") is None and table is not file and top.node("num_hidden_layers"):
        message = f"is not read, since a {name} has its sizes under text_config; transformers' defaults stand in"
        origin = top.origin("num_hidden_layers")
        problems.append(
            problem_at("unusable-value", origin, ("num_hidden_layers",), message, severity=Severity.WARNING)
        )
    if not text_family(text_type):
        raise UnmodelledError(table.origin, "text_config", f'"{printable(text_type)}" is no family that runcard knows')
    family = known(name, {TEXT_TYPE: text_type}).family
    return Parts(name, family, top, _text_view(table, text_type, family))


def _inner(top: View, name: str) -> tuple[str, Table]:
    """The type and the keys of a section that is a config of its own."""
    inner, node = top.facts.sections[name], top.node(name)
    if node is None or plain(node) is None:
        node = node_of(inner.unset, top.implied)
    if not isinstance(node, Table):
        raise top.unusable(name, "a mapping")
    if inner.is_fixed:
        return inner.type, node
    return str(value_of(node, "model_type") or inner.type), node


def is_text_alone(parts: Parts) -> bool:
    """Whether `architectures` names the language model of a multimodal file, without its towers."""
    text_class = parts.text.facts.classes.get("text")
    return parts.top is not parts.text and architecture(parts.top) == text_class


def tower_options(parts: Parts) -> dict[str, Node]:
    if not is_multimodal(parts.name):
        return {}
    from ..families.multimodal import MULTIMODAL, TOWER_SECTIONS, usual_text_type

    top = parts.top
    options = {name: top.copy(name) for name in MULTIMODAL[parts.name].options.split()}
    if parts.text.defaults["model_type"] != usual_text_type(parts.name):
        options[TEXT_TYPE] = parts.text.copy("model_type")
    for section in TOWER_SECTIONS:
        if section not in top.facts.sections:
            continue
        is_absent = top.get(section) is None and top.facts.sections[section].unset is None
        if is_absent or is_text_alone(parts):
            options[section] = node_of(None, top.origin(section))
        else:
            options[section] = _tower(top, section)
    return options


def _tower(top: View, section: str) -> Table:
    from ..families.towers import TOWERS

    kind, table = _inner(top, section)
    if kind not in TOWERS:
        raise UnmodelledError(table.origin, section, f'"{printable(kind)}" is no tower that runcard knows')
    view = View(table, facts_of(kind))
    entries = {name: view.copy(name) for name in TOWERS[kind].options.split()}
    return Table({"model_type": node_of(kind, view.implied), **entries}, table.origin)


def tying(parts: Parts, of_text: Node) -> Node:
    """A multimodal file may say it at its top, in its text's section, or in both."""
    if not is_multimodal(parts.name):
        return of_text
    from ..families.multimodal import MULTIMODAL

    name, rule = "tie_word_embeddings", MULTIMODAL[parts.name].tying
    top, text = parts.top, parts.text
    if rule != "text" and str(top.get("transformers_version")).startswith(
        "4"
    ):  # It went by the text's, whatever it saved at the top.
        rule = "either" if top.node(name) else "text"
    by_text = rule == "text" or is_text_alone(parts) or (rule == "either" and text.flag(name))
    view = text if by_text else top
    return node_of(view.flag(name), view.origin(name))
