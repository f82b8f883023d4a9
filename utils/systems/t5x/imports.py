"""Gin's imports. Each file has its own, so joining files into one flat config has to keep every name's meaning."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from ...problems import Problem
from ...resolve.keys import nest
from ...sources.nodes import QUOTED, Items, Node, Object, Quoted, Scalar, Table
from .gin_values import Reference, mapped, walk

DYNAMIC = "from __gin__ import dynamic_registration"


class Import(NamedTuple):
    name: str  # What it binds.
    module: str  # What that name then means.


def parse_import(text: str) -> Import | None:
    dotted = r"[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)*"
    match = re.fullmatch(rf"(?:from ({dotted}) import (\w+)|import ({dotted}))(?: as (\w+))?", text)
    if not match:
        return None
    package, member, module, alias = match.groups()
    if package:
        return Import(alias or member, f"{package}.{member}")
    if alias:
        return Import(alias, module)
    return Import(*[module.partition(".")[0]] * 2)


def modules_of(imports: Iterable[str]) -> dict[str, str]:
    return dict(found for text in imports if text != DYNAMIC and (found := parse_import(text)))


def full_name(selector: str, modules: dict[str, str]) -> str:
    name, dot, rest = selector.partition(".")
    return modules.get(name, name) + dot + rest


def split(key: str) -> tuple[str, str, str]:
    """A binding's scope (with its slash), selector and argument. A macro has no selector."""
    scope, slash, rest = key.rpartition("/")
    selector, _, argument = rest.rpartition(".")
    return scope + slash, selector, argument


class _Layer:
    def __init__(self, table: Table, problems: list[Problem]) -> None:
        self.origin = table.origin
        self.rest = nest(table.entries, (), problems)
        self.imports: dict[str, Scalar] = {}
        self.bindings: dict[str, Node] = {}
        imports = self.rest.get("imports")
        if isinstance(imports, Scalar):
            imports = Items([imports] if imports.text else [], imports.origin)
        if isinstance(imports, Items) and all(isinstance(item, Scalar) for item in imports.items):
            self.imports = {" ".join(item.text.split()): item for item in imports.items if isinstance(item, Scalar)}
            del self.rest["imports"]
        if isinstance(bindings := self.rest.get("bindings"), Table):
            self.bindings = dict(bindings.entries)
            del self.rest["bindings"]
        self.modules = modules_of(self.imports)

    def selectors(self) -> list[str]:
        values = (inner for node in self.bindings.values() if isinstance(node, Object) for inner in walk(node.value))
        referred = [value.name.rpartition("/")[2] for value in values if isinstance(value, Reference)]
        return [selector for key in self.bindings if (selector := split(key)[1])] + referred

    def respell(self, change: Callable[[str], str]) -> None:
        """Change each selector, in keys and in references."""

        def scoped(name: str) -> str:
            scope, slash, selector = name.rpartition("/")
            return scope + slash + change(selector)

        def single(value: Any) -> Any:
            if isinstance(value, Reference):
                return Reference(scoped(value.name), value.call)
            return value

        def respelt(node: Node) -> Node:
            if isinstance(node, Object):
                return Object(mapped(node.value, single), node.text, node.origin, verbatim=node.verbatim)
            if isinstance(node, Scalar):
                text = re.sub(r"(?<![\w'\"])@([\w./]+)", lambda m: "@" + scoped(m[1]), node.text)
                if node.text[:1] in "@([{":
                    return Scalar(text, node.style, node.origin)
                return node
            if isinstance(node, Items):
                return Items([respelt(item) for item in node.items], node.origin)
            return Table({key: respelt(item) for key, item in node.entries.items()}, node.origin)

        bindings, self.bindings = self.bindings, {}
        for key, node in bindings.items():
            scope, selector, argument = split(key)
            self.bindings[Quoted(f"{scope}{change(selector)}.{argument}") if selector else key] = respelt(node)


def flattened(tables: list[Table], problems: list[Problem]) -> list[Table]:
    """The same layers, under one list of imports."""
    layers = [_Layer(table, problems) for table in tables]
    dynamic = any(DYNAMIC in layer.imports for layer in layers)
    if dynamic:
        _separate_names(layers)
    imports: dict[str, Node] = {}
    for layer in layers:
        for text, node in layer.imports.items():
            imports.setdefault(text, Scalar(text, QUOTED, node.origin))
    modules = modules_of(imports)
    if dynamic:
        _complete_selectors(layers, modules)
    _keep_last_word(layers)
    # Gin wants dynamic registration switched on before any other import.
    ordered = [imports[text] for text in sorted(imports, key=lambda text: text != DYNAMIC)]
    if ordered:
        result = [Table({"imports": Items(ordered, ordered[0].origin)}, ordered[0].origin)]
    else:
        result = []
    for layer in layers:
        bindings: dict[str, Node] = {"bindings": Table(layer.bindings, layer.origin)} if layer.bindings else {}
        result.append(Table(layer.rest | bindings, layer.origin))
    return result


def _separate_names(layers: list[_Layer]) -> None:
    """Where files bind one name to different modules, the module that is used most keeps it."""
    meanings = Counter(dict.fromkeys((pair for layer in layers for pair in layer.modules.items()), 0))
    taken = {name for name, _ in meanings}
    if len(taken) == len(meanings):
        return
    for layer in layers:
        names = (selector.partition(".")[0] for selector in layer.selectors())
        meanings.update((name, layer.modules[name]) for name in names if name in layer.modules)
    renamed: dict[tuple[str, str], str] = {}
    kept = set()
    # `import a.b` cannot be given another name for `a`, so it keeps its own.
    for name, module in sorted(meanings, key=lambda pair: (pair[0] != pair[1], -meanings[pair])):
        if name in kept:
            alias = "_".join(module.strip("_").split(".")[-2:])
            while alias in taken:
                alias += "_"
            taken.add(alias)
            renamed[name, module] = alias
        kept.add(name)
    for layer in layers:
        aliases = {name: renamed[name, module] for name, module in layer.modules.items() if (name, module) in renamed}
        if aliases:
            layer.respell(lambda selector, aliases=aliases: full_name(selector, aliases))  # type: ignore[misc]
        written, layer.imports = layer.imports, {}
        for text, node in written.items():
            found = parse_import(text)
            layer.imports[
                f"{text.partition(' as ')[0]} as {renamed[found]}" if found and found in renamed else text
            ] = node


def _complete_selectors(layers: list[_Layer], modules: dict[str, str]) -> None:
    """Flags and plain gin files may name `network.T5Config` by any ending. A flat dynamic file may not."""
    loose = [layer for layer in layers if DYNAMIC not in layer.imports]
    if all(selector.partition(".")[0] in modules for layer in loose for selector in layer.selectors()):
        return
    endings: dict[str, set[str]] = {}
    for selector in {s for layer in layers for s in layer.selectors() if s.partition(".")[0] in modules}:
        parts = full_name(selector, modules).split(".")
        for start in range(len(parts)):
            endings.setdefault(".".join(parts[start:]), set()).add(selector)

    def complete(selector: str) -> str:
        if selector.partition(".")[0] in modules:
            return selector
        matches = endings.get(selector, ())
        if len(matches) == 1:
            return next(iter(matches))
        return selector

    for layer in loose:
        layer.respell(complete)


def _keep_last_word(layers: list[_Layer]) -> None:
    """A binding keeps its first place in the map, unless another spelling of it would then come later and win."""
    spellings: dict[tuple[str, str, str], dict[str, list[_Layer]]] = {}
    for layer in layers:
        for key in layer.bindings:
            scope, selector, argument = split(key)
            seen = spellings.setdefault((scope, selector.rpartition(".")[2], argument), {})
            if key in seen and next(reversed(seen)) != key:
                for earlier in seen.pop(key):
                    del earlier.bindings[key]
            seen.setdefault(key, []).append(layer)
