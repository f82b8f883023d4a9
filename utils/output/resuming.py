"""How a config differs from the one that a run was saved with, and which of those changes the run cannot take."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import MISSING
from typing import Any, NamedTuple

from ..problems import DEFAULT, ConfigError, KeyPath, Problem, printable, problem_at
from ..resolve.build import failed
from ..resolve.inputs import plain_data
from ..resolve.lookup import origin_of
from ..resolve.objects import alike, key_text, same
from ..resolve.provenance import TREES, root_of
from ..resolve.readable import inline, readable
from ..resolve.result import Resolved
from ..resolve.secrets import Secrets
from ..schema.adapters import is_section
from ..schema.fields import Field
from ..schema.sections import Section, section_for, sections_in
from ..schema.types import Type
from ..sources.nodes import Items, Node, Table, is_set
from .diff import Difference, Differences, masked
from .plain import Flattener, Place, Style, Unwritable

FIXED, FREE = "fixed", "free"


class _Pair(NamedTuple):
    """One value as it was saved and as it is now. `node` is what the saved file wrote, and `mark` its `resume=`."""

    saved: Any
    now: Any
    node: Node | None
    type: Type
    path: KeyPath
    mark: str


class _Change(NamedTuple):
    difference: Difference
    is_refused: bool = False


def differences_for_resuming(saved: Resolved, config: Any) -> Differences:
    """`saved` is a file as far as today's classes can read it. Raises a ConfigError if a fixed field has changed."""
    root, trees = root_of(config), TREES.recall(config)
    changes = list(_changes(_Pair(saved.config, config, saved.trees.written, root.type, (), "")))
    secrets = [Secrets(root, saved.trees), Secrets(root, trees, config)]
    problems: dict[str, Problem] = {}
    for difference, is_refused in changes:
        if is_refused:
            path, before, now, _ = masked(difference, secrets)
            earlier = origin_of(saved.trees.written, path)
            origin = origin_of(trees.written, path) if trees else DEFAULT
            where = "the saved run" if earlier is DEFAULT else f"the saved run ({earlier})"
            message = f"is {_shown(now)}, but {where} had {_shown(before)}; it cannot change when a run is resumed"
            problems[path] = problem_at("fixed-field", None if origin is DEFAULT else origin, (path,), message)
    if problems:
        raise ConfigError(problems.values())
    rows = {repr(change): change.difference for change in changes}  # Classes side by side may share a key.
    return Differences(masked(row, secrets) for row in rows.values())


def _shown(value: Any) -> str:
    return "nothing" if value is MISSING else printable(inline(value))


def _changes(pair: _Pair) -> Iterator[_Change]:
    section = section_for(pair.now, pair.type)
    saved_section = pair.saved.section if failed(pair.saved) else section_for(pair.saved, pair.type)
    if section and (section is saved_section or not pair.path):
        yield from _of_section(pair, section)
    elif section and saved_section:
        yield from _whole(pair, Difference(".".join((*pair.path, "type")), saved_section.name, section.name))
    elif inner := _elements(pair):
        for element in inner:
            yield from _changes(element)
    else:
        before = readable(pair.saved, pair.type)
        if failed(pair.saved):  # Today's field does not take what was saved.
            before = plain_data(pair.node) if pair.node else MISSING
        now = readable(pair.now, pair.type)
        if not (same(before, now) or alike(pair.saved, pair.now)):
            yield from _whole(pair, Difference(".".join(pair.path), before, now))


def _whole(pair: _Pair, difference: Difference) -> Iterator[_Change]:
    """A section that is switched on or off, or to another class, changes every fixed field in it."""
    within = {section_for(value, pair.type) for value in (pair.saved, pair.now)} - {None}
    sections = [inner for section in within if section for inner in sections_in(section.type, set())]
    holds_fixed = any(field.resume == FIXED for section in sections for field in section.fields.values())
    if pair.mark != FREE or holds_fixed:
        yield _Change(difference, is_refused=pair.mark == FIXED or holds_fixed)


def _of_section(pair: _Pair, section: Section) -> Iterator[_Change]:
    table = pair.node if isinstance(pair.node, Table) else Table({}, DEFAULT)
    for field in section.fields.values():
        if not field.saved or field.is_input_only:
            continue
        node, now = table.entries.get(field.name), section.adapter.value(pair.now, field.name)
        inner = _Pair(
            _saved_value(pair.saved, section, field),
            now,
            node,
            field.type,
            field.path(pair.path),
            field.resume or pair.mark,
        )
        if (node and is_set(node)) or field.transparent or not _would_be_saved(field, now):
            yield from _changes(inner)
        else:
            yield from _added(inner)
    for key, node in table.dropped.items() if pair.mark != FREE else ():
        yield _Change(Difference(".".join((*pair.path, key)), plain_data(node), MISSING))


def _saved_value(saved: Any, section: Section, field: Field) -> Any:
    if failed(saved):
        return saved.parts.get(field.name, field.default)
    return section.adapter.value(saved, field.name)


def _would_be_saved(field: Field, value: Any) -> bool:
    if value is MISSING or (value is None and field.omit_null):
        return False
    try:
        Flattener(Style()).value(value, Place(field.type))
    except Unwritable:
        return False
    return True


def _added(pair: _Pair) -> Iterator[_Change]:
    """The saved run had no such field. It is taken to have run as the default does, if there is one."""
    if section := section_for(pair.now, pair.type):
        is_same_class = section is (pair.saved.section if failed(pair.saved) else section_for(pair.saved, pair.type))
        if is_same_class:
            yield from _of_section(pair, section)
            return
    has_default = pair.saved is not MISSING and not failed(pair.saved)
    is_refused = has_default and any(change.is_refused for change in _changes(pair))
    if pair.mark != FREE or is_refused:
        yield _Change(Difference(".".join(pair.path), MISSING, readable(pair.now, pair.type)), is_refused)


def _elements(pair: _Pair) -> list[_Pair]:
    """Return the entries of two dicts, or the elements of two lists of sections. Other values are compared whole."""
    saved, now, node, type_, path, mark = pair
    if isinstance(now, Mapping) and isinstance(node, Table) and not node.section and type_.kind != "coded":
        before, after = _by_key(saved), _by_key(now)
        if before is not None and after is not None:
            return [
                _Pair(
                    before.get(key, MISSING),
                    after.get(key, MISSING),
                    node.entries.get(key),
                    type_.dict_value(),
                    (*path, key),
                    mark,
                )
                for key in before | after
            ]
    if isinstance(now, (list, tuple)) and isinstance(node, Items) and any(map(is_section, now)):
        items = list(saved.parts.values()) if failed(saved) else saved
        if isinstance(items, (list, tuple)) and len(items) == len(now) == len(node.items):
            return [
                _Pair(items[index], item, node.items[index], type_.as_list().item(index), (*path, str(index)), mark)
                for index, item in enumerate(now)
            ]
    return []


def _by_key(value: Any) -> dict[str, Any] | None:
    if failed(value):
        return dict(value.parts)
    if isinstance(value, Mapping):
        return {key_text(key): item for key, item in value.items()}
    return None
