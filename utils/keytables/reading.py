"""From the merged layers to a framework's values. Only the keys that were written are looked up."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

from ..problems import KeyPath, Origin, Problem, Severity, amended, printable, problem_at
from ..resolve.convert import describe
from ..sources.limits import DEPTH, too_deep
from ..sources.nodes import QUOTED, Argument, Dotted, Failed, Items, Node, Object, Quoted, Scalar, Table, Unknown
from .kinds import ANYTHING, Kinds, expected, only, spelt_as_listed
from .levels import Level, Match
from .releases import listed
from .scalars import READINGS, Read, loaded, read_scalar
from .table import Group

if TYPE_CHECKING:
    from .keyset import KeySet


class Entry(NamedTuple):
    """A value that was set. `written` is its path in the user's own spelling."""

    value: Any
    written: str
    node: Node


class Place(NamedTuple):
    """`path` has the table's names, and `group` says how values are read there."""

    path: KeyPath
    written: KeyPath
    group: Group

    def at(self, key: str) -> Place:
        return Place((*self.path, key), (*self.written, key), self.group)


class Reader:
    """A value that is refused is kept as it was written, and its path is `doubtful`: no rule reads it."""

    def __init__(self, keys: KeySet, tree: Table) -> None:
        self.keys = keys
        self.tree = tree
        self.root = keys.root_level(tree)
        self.entries: dict[str, Entry] = {}  # By their dotted paths, in the table's names.
        self.doubtful: set[str] = set()
        self.unknown: dict[str, Unknown] = {}  # The values that only running a script could tell.
        self.problems: list[Problem] = []

    def read(self) -> dict[str, Any]:
        return self._section(self.tree, self.root, Place((), (), self.root.groups[0]))

    def _section(self, table: Table, level: Level, place: Place) -> dict[str, Any]:
        values = {}
        script = None if place.path else self.keys.program_classes
        for key, node in table.entries.items():
            match = level.match(key)
            if script and script.owns(key, is_in_table=match is not None and match.is_in_release):
                values[str(key)] = script.value(key, node, self.problems)
            elif match:
                inner = Place((*place.path, match.name), (*place.written, key), match.group)
                values[str(key)] = self._key(node, match, inner, table)
            else:
                values[str(key)] = self._unknown_key(key, node, level, place)
        for name in level.required:
            path = ".".join((*place.path, name))
            if path not in self.entries and path not in self.doubtful and not table.origin.is_flag:
                self.problems.append(problem_at("missing-key", table.origin, (*place.written, name), "is required"))
                self.doubtful.add(path)
        if script:
            self.problems += script.missing(table)
        return values

    def _unknown_key(self, key: str, node: Node, level: Level, place: Place) -> Any:
        from .unknown_keys import UnknownKey

        self.problems += UnknownKey(self, key, node, level, place).problems()
        before = len(self.problems)
        value = self._value(node, ANYTHING, place.at(key))
        if level.unknown != "passes":  # Nobody reads it, so its spelling is no second problem.
            del self.problems[before:]
        self.entries[".".join(place.at(key).path)] = Entry(value, ".".join(place.at(key).written), node)
        return value

    def _key(self, node: Node, match: Match, place: Place, parent: Table) -> Any:
        path = ".".join(place.path)
        if not match.is_in_release:
            from .unknown_keys import not_in_release

            self.problems.append(not_in_release(self.keys, match, node, place.written))
        if (twin := self.entries.get(path)) and self.entries[path].value != self._trial(node, match.kinds, place)[0]:
            message = f"is another name for {twin.written}, which {twin.node.origin} sets too"
            self.problems.append(problem_at("duplicate-key", node.origin, place.written, message))
        if isinstance(node, Table) and (level := self.keys.chosen_level(place.path, parent)):
            value = self._section(node, level, place)
        else:
            before = len(self.problems)
            value = self._value(node, match.kinds, place)
            if path in self.doubtful and len(self.problems) == before + 1:
                value = self._in_other_releases(node, match, place, value)
        self.entries[path] = Entry(spelt_as_listed(value, match.kinds), ".".join(place.written), node)
        return value

    def _trial(self, node: Node, kinds: Kinds, place: Place) -> tuple[Any, bool]:
        """A value and whether it is sound. Nothing is recorded."""
        kept = self.problems, self.doubtful, self.entries
        self.problems, self.doubtful, self.entries = [], set(), {}
        value = self._value(node, kinds, place)
        is_sound = not self.problems
        self.problems, self.doubtful, self.entries = kept
        return value, is_sound

    def _in_other_releases(self, node: Node, match: Match, place: Place, value: Any) -> Any:
        """Amends the last problem, if another release takes the value."""
        trials = {form.releases: self._trial(node, form.kinds, place) for form in match.group.forms(match.name)}
        taking = {label: found for labels, (found, is_sound) in trials.items() if is_sound for label in labels}
        if not taking:
            return value
        release, problem = self.keys.levels.release(match.group.table), self.problems.pop()
        message = f"{problem.message} in {release}; it is taken in {listed(taking)}"
        if release.is_known:
            self.problems.append(amended(problem, message=message))
            return value
        self.problems.append(amended(problem, message=message, severity=Severity.WARNING, code="other-release"))
        return next(iter(taking.values()))

    def _value(self, node: Node, kinds: Kinds, place: Place) -> Any:
        if isinstance(node, Failed):
            self.doubtful.add(".".join(place.path))
            return None
        if isinstance(node, Unknown):
            self.unknown[".".join(key for key in place.path if not key.isdecimal())] = node
            return node.text
        if isinstance(node, Scalar):
            return self._scalar(node, kinds, place)
        if len(place.path) > DEPTH:
            raise too_deep(node.origin)
        if isinstance(node, Items):
            return self._list(node, kinds, place)
        return self._mapping(node, kinds, place)

    def _list(self, node: Items, kinds: Kinds, place: Place) -> list[Any]:
        elements = _inner(kinds, "list")
        if not elements:
            self._refuse(node.origin, place, f"expected {expected(kinds)}, found a list")
        values = [self._value(item, elements or ANYTHING, place.at(str(i))) for i, item in enumerate(node.items)]
        if any(".".join(place.at(str(i)).path) in self.doubtful for i in range(len(values) if self.doubtful else 0)):
            self.doubtful.add(".".join(place.path))
        return values

    def _mapping(self, node: Table, kinds: Kinds, place: Place) -> dict[Any, Any]:
        if only(kinds, "group") and (level := self.keys.levels.inside(kinds, place.group.table)):
            return self._section(node, level, place)
        inner = _inner(kinds, "dict")
        if not inner:
            hint = "; start each element with `- `" if only(kinds, "list") else ""
            self._refuse(node.origin, place, f"expected {expected(kinds)}, found a mapping{hint}")
        values = {}
        for key, item in node.entries.items():
            below = place.at(key)
            value = values[self._dict_key(key, item.origin)] = self._value(item, inner or ANYTHING, below)
            self.entries[".".join(below.path)] = Entry(value, ".".join(below.written), item)
        return values

    def _dict_key(self, key: str, origin: Origin) -> Any:
        """A token's number stays a number."""
        if isinstance(key, (Quoted, Dotted)) or not key.isdecimal() or self._loader(origin) == "json":
            return str(key)
        return loaded(str(key), "pyyaml")

    def _loader(self, origin: Origin) -> str:
        return self.keys.loader_for(origin.source)

    def _scalar(self, node: Scalar, kinds: Kinds, place: Place) -> Any:
        reading = READINGS[place.group.reading]
        may_be_json = reading.reads_json or not node.origin.line or isinstance(node, Argument)
        if may_be_json and node.text.startswith("{") and only(kinds, "dict", "group"):
            return self._json(node, kinds, place)
        read = read_scalar(node, kinds, reading, self._loader(node.origin), self.keys.title)
        if read.code == "invalid-value" and (elements := _inner(kinds, "list")):
            read = self._one_for_a_list(node, elements, place) or read
        if read.is_refused:
            self._refuse(node.origin, place, read.message, read.code)
        elif read.code:
            severity = Severity.BLOCKS if read.code == "misread-value" else Severity.WARNING
            self.problems.append(problem_at(read.code, node.origin, place.written, read.message, severity=severity))
        return read.value

    def _one_for_a_list(self, node: Scalar, elements: Kinds, place: Place) -> Read | None:
        reading, title = READINGS[place.group.reading], self.keys.title
        read = read_scalar(node, elements, reading, self._loader(node.origin), title)
        if read.value is None or read.is_refused:
            return read if read.value is not None and only(elements, "choice") else None
        if reading.makes_text or not node.origin.line or isinstance(node, Argument):
            return read._replace(value=[read.value])
        message = f"{title} expects a list, and gets {describe(node)} alone; write [{printable(node.text)}]"
        return Read([read.value], "misread-value" if reading.is_strict else "doubtful-value", message)

    def _json(self, node: Scalar, kinds: Kinds, place: Place) -> Any:
        import json

        try:
            data = json.loads(node.text)
        except (ValueError, RecursionError) as error:
            self._refuse(node.origin, place, f"is not valid JSON: {printable(str(error))}")
            return node.text
        return self._value(node_of_json(data, node.origin), kinds, place)

    def _refuse(self, origin: Origin, place: Place, message: str, code: str = "invalid-value") -> None:
        self.problems.append(problem_at(code, origin, place.written, message))
        self.doubtful.add(".".join(place.path))


def _inner(kinds: Kinds, collection: str) -> Kinds:
    """The type of a list's elements or a dict's values. It is empty if there can be no such collection."""
    return tuple(inner for kind in only(kinds, collection, "any") for inner in kind.inner or ANYTHING)


def node_of_json(data: Any, origin: Origin, depth: int = 0) -> Node:
    if depth > DEPTH:
        raise too_deep(origin)
    if isinstance(data, dict):
        return Table({Quoted(key): node_of_json(item, origin, depth + 1) for key, item in data.items()}, origin)
    if isinstance(data, list):
        return Items([node_of_json(item, origin, depth + 1) for item in data], origin)
    if isinstance(data, str):
        return Scalar(data, QUOTED, origin)
    return Object(data, str(data).lower(), origin)
