"""A user's class that describes its model and layout in llm's keys, by a method `as_llm()`."""

from __future__ import annotations

import contextlib
import copy
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from ...output.basis import Remark
from ...planning.job import Job, Layout
from ...problems import ConfigError, Origin, Problem, amended, dotted, printable, refusal
from ...resolve.build import failed
from ...resolve.lookup import reach
from ...resolve.objects import node_of, same
from ...resolve.pipeline import build_classes
from ...resolve.readable import inline
from ...resolve.result import Trees
from ...resolve.validate import broken_rules, locate, sections_within
from ...schema.adapters import is_section
from ...schema.sections import section_of
from ...sources.nodes import layers_of
from ...sources.stack import Stack
from ..base import Ladder, System
from .config import LLMConfig
from .system import LLM

_METHOD = Origin("as_llm()")
_REPLICAS = "execution.data_parallel"
# Their defaults are those of one particular model, so no rule may judge the user's by them.
_GUESSES = {"model.layers", "model.hidden_size", "model.attention.heads", "model.sequence_length"}


class _Description(NamedTuple):
    """What `as_llm()` returned. `fields` has the user's own field for each key whose value is simply that field's."""

    values: dict[str, Any]
    fields: dict[str, str]
    llm: Any  # An LLMConfig, or the parts of one.
    problems: list[Problem]


class OwnClass(System):
    def __init__(self, root: type) -> None:
        super().__init__(root)
        self.rules = LLM.rules
        described = {"parameters": _parameters, "devices": _devices}
        fields = self.schema().fields
        self.schema().described = {
            name: value for name, value in described.items() if name not in fields and not hasattr(root, name)
        }

    def own_problems(self, config: Any, trees: Trees) -> Iterator[Problem]:
        if failed(config):
            return
        try:
            description = _described(config)
        except ConfigError as error:
            yield from error.problems
            return
        for problem in description.problems:
            if own := description.fields.get(problem.path):
                yield locate(amended(problem, origin=None, fields=(own,)), config, (), trees.written)
            else:
                yield problem
        for path, section, value in sections_within(description.llm, LLM.schema().type):
            prefix = "".join(f"{part}." for part in path)
            unknown = {key.removeprefix(prefix) for key in _GUESSES - description.values.keys()}
            for problem in broken_rules(value, section, unknown.__contains__):
                yield locate(_in_own_names(problem, path, description), config, (), trees.written)

    def job(self, config: Any) -> Job:
        """A search of layouts can only change the axes that have a field of their own."""
        description = _whole(config)
        job = LLM.job(description.llm)
        return job._replace(axes=[axis for axis in job.axes if f"execution.{axis}_parallel" in description.fields])

    def overrides(self, config: Any, layout: Layout) -> dict[str, object]:
        description = _whole(config)
        values = LLM.overrides(description.llm, layout)
        return {description.fields[key]: value for key, value in values.items() if key in description.fields}

    def savings(self, config: Any) -> list[Ladder]:
        """Only those that a field of the user's can make. A global batch that has none follows the micro-batch."""
        description = _whole(config)
        fields = description.fields
        return [
            [{fields[key]: value for key, value in step.items() if key in fields} for step in ladder]
            for ladder in LLM.savings(description.llm)
            if all(key in fields or key == "training.global_batch_size" for step in ladder for key in step)
        ]

    def assumed(self, config: Any, name: str) -> list[str]:
        if name == "parameters" and "parameters" not in self.schema().described:
            return []
        description = _whole(config)
        keys = LLM.assumed(description.llm, name)
        remarks = [key for key in keys if isinstance(key, Remark)]
        unset = [key for key in keys if key not in remarks and key not in description.values]
        if listed := ", ".join(f"{key} = {inline(reach(description.llm, key)[0])}" for key in unset):
            remarks.append(Remark(f"rests on runcard's {listed}, which as_llm() does not give"))
        return [*remarks]


def _parameters(config: Any) -> int:
    count: int = _whole(config).llm.parameters
    return count


def _devices(config: Any) -> int | None:
    """Many programs take their replicas from the launcher, and such a config does not tell its devices."""
    description = _whole(config)
    return description.llm.devices if _REPLICAS in description.values else None


def _whole(config: Any) -> _Description:
    description = _described(config)
    if failed(description.llm):
        raise ConfigError(description.problems)
    return description


def _described(config: Any) -> _Description:
    try:
        returned = config.as_llm()
    except Exception as error:
        raise refusal("bad-schema", f"raised {type(error).__name__}: {error}", _METHOD) from error
    if not isinstance(returned, Mapping):
        message = f'has to return a dict such as {{"model.layers": 12}}, not {type(returned).__name__}'
        raise refusal("bad-schema", message, _METHOD)
    values = dict(_by_dotted_key(returned, ""))
    stack = Stack(section_of(LLMConfig), dialect=LLM.dialect._replace(has_references=False))
    stack.layers += layers_of((key, node_of(value, _METHOD)) for key, value in values.items())
    built = build_classes(stack)
    return _Description(values, _traced_fields(config, values), built.config, [*built.merged.problems, *built.problems])


def _by_dotted_key(values: Mapping[Any, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        if isinstance(value, Mapping) and value and not str(key).endswith(("options", "quantization")):
            yield from _by_dotted_key(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _traced_fields(config: Any, values: dict[str, Any]) -> dict[str, str]:
    """Call the method again on a copy whose values know their fields. Any calculation gives a plain value back."""
    with contextlib.suppress(Exception):  # A class may refuse to be copied. Its messages then have llm's names.
        traced = dict(_by_dotted_key(_with_traces(config, "").as_llm(), ""))
        return {
            key: one.path for key, one in traced.items() if type(one) in _TRACED.values() and same(one, values[key])
        }
    return {}


_TRACED: dict[type, Any] = {plain: type(f"Traced{plain.__name__}", (plain,), {}) for plain in (int, float, str)}


def _with_traces(instance: Any, prefix: str) -> Any:
    twin = copy.copy(instance)
    for field, value in section_of(type(instance)).values(instance):
        if type(value) in _TRACED:
            value = _TRACED[type(value)](value)
            value.path = prefix + field.name
        elif is_section(value):
            value = _with_traces(value, f"{prefix}{field.name}.")
        object.__setattr__(twin, field.name, value)
    return twin


def _in_own_names(problem: Problem, path: tuple[str, ...], description: _Description) -> Problem:
    """Return a rule's problem with the user's fields in place of llm's keys. The others are written out in full."""
    keys = {name: dotted((*path, name)) for name in problem.fields}
    shown: set[str] = set()

    def in_own_name(placeholder: re.Match[str]) -> str:
        key = keys.get(placeholder[1])
        if key is None:
            return placeholder[0]
        if key in description.fields:
            return f"{{{description.fields[key]}}}"
        if key in shown:
            return key
        shown.add(key)
        source = _METHOD if key in description.values else "runcard's default"
        return f"{key} ({printable(inline(reach(description.llm, key)[0]))}, {source})"

    message = re.sub(r"\{([\w.]+)\}", in_own_name, problem.message)
    fields = tuple(dict.fromkeys(description.fields[key] for key in keys.values() if key in description.fields))
    return amended(problem, message=message, fields=fields, fixes=(), is_sentence=not fields)
