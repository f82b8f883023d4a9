"""Field flags: which field a flag's name stands for, and the layers that flags make."""

from __future__ import annotations

import functools
import re
from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING

from ..problems import MOST_SUGGESTIONS, KeyPath, Origin, Problem, closest, printable, problem_at
from ..schema.fields import Field
from ..schema.paths import Target, all_fields, follow, suggest
from ..schema.scalars import TEXT
from ..schema.sections import Section, subclass_named
from ..schema.types import ANY
from .files import SUFFIXES
from .limits import DEPTH, too_deep
from .nodes import WORD, Ending, Items, Node, Object, Scalar, Table, layers_of

if TYPE_CHECKING:
    from .groups import Groups


class Flag:
    """One field flag: where it leads, the words of its value, and the node that they make."""

    ending: Ending | None = None
    is_option = False  # It names a file of a config group.
    is_overlay = False  # That file starts at the root.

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
    """In the order given, except that a flag which picks a section goes under those that set its fields.

    An overlay, such as an experiment, goes over the flags that pick sections and under all others.
    """
    ordered: list[Flag] = []
    for flag in flags:
        ordered.insert(_place_of(flag, ordered) if picks_a_section(flag) else len(ordered), flag)
    steps = [ordered]
    if overlays := [[flag] for flag in ordered if flag.is_overlay]:
        options = [flag for flag in ordered if flag.is_option]
        steps = [options, *overlays, [flag for flag in ordered if not (flag.is_overlay or flag.is_option)]]
    layers = [layer for step in steps for layer in layers_of((flag.key, flag.node) for flag in step)]
    if layers:
        layers[0].endings = tuple(flag.ending for flag in ordered if flag.ending)
    return layers


def picks_a_section(flag: Flag) -> bool:
    """By a variant's name, an option's or a file's."""
    if flag.is_option:
        return True
    if not flag.target.type.sections or flag.target.type.positional_section() or len(flag.words) != 1:
        return False
    return flag.words[0] not in ("null", "None", "~") and not flag.words[0].lstrip().startswith(("{", "[", "$"))


def _place_of(flag: Flag, earlier: list[Flag]) -> int:
    """Before the flags below its path, but after any that sets the same path or one above it."""
    place = len(earlier)
    for index in reversed(range(len(earlier))):
        if f"{flag.key}.".startswith(f"{earlier[index].key}."):
            break
        if earlier[index].key.startswith(f"{flag.key}."):
            place = index
    return place


class FlagNames:
    """The names by which a schema's fields may be called. `others` are further options, for suggestions."""

    def __init__(
        self,
        section: Section,
        others: Collection[str] = (),
        *,
        allow_unknown: bool = False,
        groups: Groups | None = None,
    ) -> None:
        self.section = section
        self.groups = groups
        self.others = others
        self.allow_unknown = allow_unknown
        self._suggestions = 0
        self.scope: KeyPath = ()  # The path of the sub-command that has been named.

    @functools.cached_property
    def _prefixed(self) -> Field | None:
        return next((field for field in self.section.fields.values() if field.flag_prefix), None)

    def match(self, typed: str, word: str = "") -> list[Target]:
        """The fields that a flag may name: by full path, by alias, else the shallowest that end with it.

        `word` starts its value. A section wins over a deeper field of its name if that word is one for a section.
        """
        if field := self.prefixed_field(typed):
            return [Target((field.name, typed.partition(".")[2]), field.type.dict_value())]
        name = typed.lstrip("-")
        parts = name.removeprefix(".").split(".")  # `--.output` reaches a field that an option hides.
        if len(parts) > DEPTH:
            raise too_deep(Origin(printable(typed)))
        if not all(parts):
            return []
        may_be_a_path = typed.startswith("--") or len(name) == 1  # `-lr` can only be an alias.
        exact = self._exact(parts) if may_be_a_path else None
        if exact and self._takes(exact, word):
            return _settable([exact])
        if self.groups and may_be_a_path and self.groups.is_overlay(name):
            return [Target((name,), TEXT)]
        found = self._aliased(name)
        if not found and may_be_a_path:
            found = self._endings(parts) or self._in_subclasses(parts)
        found = [target for target in found if self._takes(target, word)] or found
        return _shallowest([target for target in found if self._is_in_scope(target)] or found)

    def _takes(self, target: Target, word: str) -> bool:
        return _takes(target, word) or bool(self.groups and self.groups.options(target.path))

    def _exact(self, parts: list[str]) -> Target | None:
        """After a sub-command, its own fields come first."""
        for length in range(len(self.scope), -1, -1):
            if target := follow(self.section.type, [*self.scope[:length], *parts]):
                return target
        return None

    def _is_in_scope(self, target: Target) -> bool:
        return target.path[: len(self.scope)] == self.scope

    def negated(self, typed: str) -> list[Target]:
        """The boolean fields that `--no-x` or `--nox` may switch off, unless a field is really called that."""
        if self.match(typed):
            return []
        above, _, last = typed.lstrip("-").rpartition(".")
        own = self._fields_by_name.get(f"!{last.replace('-', '_')}", ())
        found = [Target(path, field.type, field) for path, field in own if ".".join(path[:-1]).endswith(above)]
        for negation in ("no[-_]", "no"):
            positive = re.sub(rf"(?:(?<=^--)|(?<=\.)|(?<=^-)){negation}", "", typed, count=1)
            found = found or self.match(positive)
        return _shallowest(_settable(target for target in found if "bool" in target.type.kinds))

    def prefixed_field(self, typed: str) -> Field | None:
        """The dict whose own prefix a flag starts with."""
        if self._prefixed and typed.startswith(f"--{self._prefixed.flag_prefix}."):
            return self._prefixed
        return None

    def flag(self, typed: str, target: Target, words: list[str]) -> Flag:
        """Raises a ConfigError if the value is in a notation of its own, and breaks it."""
        if not self.prefixed_field(typed):
            flag = Flag(typed, target, words)
            flag.ending = self.ending(typed, target)
            if self.groups and len(words) == 1:
                flag.is_overlay = self.groups.is_overlay(flag.key)
                flag.is_option = not flag.is_overlay and words[0] in self.groups.options(target.path)
            return flag
        value = target.type.python.parse(words[0], Origin(typed))
        return Flag(typed, target, words, Object(value, words[0], Origin(typed), verbatim=True))

    def ending(self, typed: str, target: Target) -> Ending | None:
        """Return the deeper fields that a flag could have meant, unless it is a full path or an alias."""
        parts = typed.lstrip("-").removeprefix(".").split(".")
        if len(parts) >= len(target.path) - len(self.scope) or self._aliased(typed.lstrip("-")):
            return None
        others = {".".join(other.path): None for other in self._endings(parts) if len(other.path) > len(target.path)}
        if not others:
            return None
        return Ending(Origin(typed), ".".join(target.path), list(others))

    def unmatched(self, typed: str, targets: list[Target]) -> Target | Problem:
        """The problem of a flag that names several fields, or none. If unknown ones are allowed, its own path."""
        origin = Origin(printable(typed, 200))
        if targets:
            names = ", ".join("--" + ".".join(target.path) for target in targets)
            return problem_at("ambiguous-flag", origin, (), f"is ambiguous; use one of {names}")
        if self.allow_unknown and typed.startswith("--") and typed.strip("-."):
            return Target(tuple(typed[2:].split(".")), ANY)
        return problem_at("unknown-flag", origin, (), "unknown flag" + self._suggestion(typed))

    def _suggestion(self, typed: str) -> str:
        name = typed.lstrip("-")
        target = follow(self.section.type, name.split("."))
        if target and target.field and not target.field.on_command_line:
            return "; this field is set in files only"
        *above, last = name.replace("-", "_").split(".")
        parent = follow(self.section.type, above)
        for section in parent.type.sections if parent else ():
            if last in section.unannotated():
                return f"; {section.name}.{last} has no annotation, so it is no field"
        if self._prefixed:
            return f"; a binding is set with --{self._prefixed.flag_prefix}.{name}=VALUE"
        self._suggestions += 1
        if self._suggestions > MOST_SUGGESTIONS:
            return ""
        path = suggest(self.section, name.split("."))
        fields = ["--" + ".".join(path)] if path else []
        if name.replace("-", "_") in self.section.dialect.other_names:
            return f"; did you mean {fields[0]}?"
        overlays = [f"--{group}" for group in self.groups.overlays()] if self.groups else []
        near = closest(typed, [*self.others, *overlays, *fields], 0.8) or "".join(fields)
        return f"; did you mean {near}?" if near else ""

    def _aliased(self, name: str) -> list[Target]:
        fields = self._fields_by_name.get("-" + name.replace("-", "_"), ())
        return _settable(Target(path, field.type, field) for path, field in fields)

    def _endings(self, parts: list[str]) -> list[Target]:
        starts = self._fields_by_name.get(parts[0].replace("-", "_"), ())
        followed = (follow(self.section.type, [*path[:-1], *parts]) for path, _ in starts)
        return _settable(target for target in followed if target)

    def _in_subclasses(self, parts: list[str]) -> list[Target]:
        """The declared fields come first, so that loading a subclass never changes what a flag means."""
        fields = all_fields(self.section)
        bases = [path for path, field, _ in fields if any(own.has_subclasses() for own in field.type.sections)]
        followed = (follow(self.section.type, [*path, *parts]) for path in bases)
        return _settable(target for target in followed if target and target.field)

    @functools.cached_property
    def _fields_by_name(self) -> dict[str, list[tuple[KeyPath, Field]]]:
        """Every field by its name, its old names, its aliases after a `-`, and its negative flags after a `!`.

        Full paths never need this.
        """
        found: dict[str, list[tuple[KeyPath, Field]]] = {}
        for path, field, section in all_fields(self.section):
            old_names = [name for name, new in section.moved.items() if new == field.name]
            aliases = ["-" + alias.lstrip("-").replace("-", "_") for alias in field.aliases]
            negatives = ["!" + name.replace("-", "_") for name in field.negative_flags]
            synonyms = [name for name, own in section.synonyms.items() if own == field.name != name]
            for name in (field.name, *old_names, *synonyms, *aliases, *negatives):
                found.setdefault(name, []).append((path, field))
        return found


def _takes(target: Target, word: str) -> bool:
    """A plain section takes a mapping, a file, or a subclass's name. Any other field may take anything."""
    section = target.type.section
    if section is None or section.adapter.takes_lists:
        return True
    if word.lstrip().startswith("{") or word.lower().endswith(SUFFIXES):
        return True
    return bool(word) and subclass_named(section, word) is not None


def _settable(targets: Iterable[Target]) -> list[Target]:
    return [target for target in targets if not target.field or target.field.on_command_line]


def _shallowest(targets: list[Target]) -> list[Target]:
    depth = min((len(target.path) for target in targets), default=0)
    return list({target.path: target for target in targets if len(target.path) == depth}.values())
