"""Field flags: which field a flag's name stands for, and the layers that flags make."""

from __future__ import annotations

import functools
import re
from collections.abc import Collection, Iterable

from ..problems import MOST_SUGGESTIONS, KeyPath, Origin, Problem, closest, printable
from ..schema.paths import Target, all_fields, follow, suggest
from ..schema.sections import Field, Section
from ..schema.types import ANY
from .limits import DEPTH, too_deep
from .nodes import WORD, Items, Node, Object, Scalar, Table, layers_of


class Flag:
    """One field flag: where it leads, the words of its value, and the node that they make."""

    def __init__(self, typed: str, target: Target, words: list[str], node: Node | None = None) -> None:
        self.target = target
        self.key = ".".join(target.path)
        self.words = words
        self.node = node or _node_of_words(words, Origin(typed))


def _node_of_words(words: list[str], origin: Origin) -> Node:
    if len(words) == 1:
        return Scalar(words[0], WORD, origin)
    if words and words[0].startswith("[") and words[-1].endswith("]") and not words[0].endswith("]"):
        return Scalar(" ".join(words), WORD, origin)  # The shell split an unquoted `[1, 2]`.
    if all(word.endswith(",") for word in words[:-1]):
        words = [word.removesuffix(",") for word in words]
    return Items([Scalar(word, WORD, origin) for word in words], origin)


def flag_layers(flags: Iterable[Flag]) -> list[Table]:
    return layers_of((flag.key, flag.node) for flag in flags)


class FlagNames:
    """The names by which a schema's fields may be called. `others` are further options, for suggestions."""

    def __init__(self, section: Section, others: Collection[str] = (), *, allow_unknown: bool = False) -> None:
        self.section = section
        self.others = others
        self.allow_unknown = allow_unknown
        self._prefixed = next((field for field in section.fields.values() if field.flag_prefix), None)
        self._suggestions = 0

    def match(self, typed: str) -> list[Target]:
        """The fields that a flag may name: by full path, by alias, else the shallowest that end with it."""
        if field := self.prefixed_field(typed):
            return [Target((field.name, typed.partition(".")[2]), field.type.dict_value())]
        name = typed.lstrip("-")
        parts = name.removeprefix(".").split(".")  # `--.output` reaches a field that an option hides.
        if len(parts) > DEPTH:
            raise too_deep(Origin(printable(typed)))
        if not all(parts):
            return []
        may_be_a_path = typed.startswith("--") or len(name) == 1  # `-lr` can only be an alias.
        exact = follow(self.section.type, parts) if may_be_a_path else None
        if exact and exact.type.kind != "section":
            return _settable([exact])
        found = self._aliased(name)
        if not found and may_be_a_path:
            found = self._endings(parts)
        return _shallowest([target for target in found if target.type.kind != "section"] or found)

    def negated(self, typed: str) -> list[Target]:
        """The boolean fields that `--no-x` may switch off, unless a field is really called that."""
        if "no" not in typed or self.match(typed):
            return []
        positive = re.sub(r"(?<=[-.])no[-_]", "", typed, count=1)
        return [target for target in self.match(positive) if "bool" in target.type.kinds]

    def prefixed_field(self, typed: str) -> Field | None:
        """The dict whose own prefix a flag starts with."""
        if self._prefixed and typed.startswith(f"--{self._prefixed.flag_prefix}."):
            return self._prefixed
        return None

    def flag(self, typed: str, target: Target, words: list[str]) -> Flag:
        """Raises a ConfigError if the value is in a notation of its own, and breaks it."""
        if not self.prefixed_field(typed):
            return Flag(typed, target, words)
        value = target.type.python.parse(words[0], Origin(typed))
        return Flag(typed, target, words, Object(value, words[0], Origin(typed), verbatim=True))

    def unmatched(self, typed: str, targets: list[Target]) -> Target | Problem:
        """The problem of a flag that names several fields, or none. If unknown ones are allowed, its own path."""
        origin = Origin(printable(typed, 200))
        if targets:
            names = ", ".join("--" + ".".join(target.path) for target in targets)
            return Problem(f"is ambiguous; use one of {names}", origin=origin, code="ambiguous-flag")
        if self.allow_unknown and typed.startswith("--") and typed.strip("-."):
            return Target(tuple(typed[2:].split(".")), ANY)
        return Problem("unknown flag" + self._suggestion(typed), origin=origin, code="unknown-flag")

    def _suggestion(self, typed: str) -> str:
        name = typed.lstrip("-")
        target = follow(self.section.type, name.split("."))
        if target and target.field and not target.field.on_command_line:
            return "; this field is set in files only"
        if self._prefixed:
            return f"; a binding is set with --{self._prefixed.flag_prefix}.{name}=VALUE"
        self._suggestions += 1
        if self._suggestions > MOST_SUGGESTIONS:
            return ""
        path = suggest(self.section, name.split("."))
        fields = ["--" + ".".join(path)] if path else []
        near = closest(typed, [*self.others, *fields], 0.8) or "".join(fields)
        return f"; did you mean {near}?" if near else ""

    def _aliased(self, name: str) -> list[Target]:
        fields = self._fields_by_name.get("-" + name.replace("-", "_"), ())
        return _settable(Target(path, field.type, field) for path, field in fields)

    def _endings(self, parts: list[str]) -> list[Target]:
        starts = self._fields_by_name.get(parts[0].replace("-", "_"), ())
        followed = (follow(self.section.type, [*path[:-1], *parts]) for path, _ in starts)
        return _settable(target for target in followed if target)

    @functools.cached_property
    def _fields_by_name(self) -> dict[str, list[tuple[KeyPath, Field]]]:
        """Every field by its name, its old names and (after a hyphen) its aliases. Full paths never need this."""
        found: dict[str, list[tuple[KeyPath, Field]]] = {}
        for path, field, section in all_fields(self.section):
            old_names = [name for name, new in section.moved.items() if new == field.name]
            aliases = ["-" + alias.lstrip("-").replace("-", "_") for alias in field.aliases]
            for name in (field.name, *old_names, *aliases):
                found.setdefault(name, []).append((path, field))
        return found


def _settable(targets: Iterable[Target]) -> list[Target]:
    return [target for target in targets if not target.field or target.field.on_command_line]


def _shallowest(targets: list[Target]) -> list[Target]:
    depth = min((len(target.path) for target in targets), default=0)
    return list({target.path: target for target in targets if len(target.path) == depth}.values())
