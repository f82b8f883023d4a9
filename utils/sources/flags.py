"""Field flags: which field each one names, which words are its value, and the layers that they make.

argparse cannot match the ending of a path, take `-1e-3` as a value or report every unknown flag, so this pass comes
before it.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import MISSING

from ..problems import MOST_SUGGESTIONS, ConfigError, KeyPath, Origin, Problem, closest, printable
from ..schema.paths import Target, all_fields, follow, suggest
from ..schema.sections import Field, Section
from ..schema.types import ANY
from .limits import DEPTH, too_deep
from .nodes import WORD, Dotted, Items, Node, Object, Scalar, Table

BOOLEANS = dict.fromkeys(("true", "yes", "on", "y", "t", "1"), True)
BOOLEANS |= dict.fromkeys(("false", "no", "off", "n", "f", "0"), False)
# torch.distributed.launch and DeepSpeed add these to every script's arguments.
_LAUNCHER_FLAGS = ("--local-rank", "--local_rank")


class Flag:
    """One field flag: as it was typed, where it leads, and the words of its value."""

    def __init__(self, typed: str, target: Target, words: list[str]) -> None:
        self.typed = typed
        self.target = target
        self.words = words
        self.key = ".".join(target.path)

    def node(self) -> Node:
        origin = Origin(self.typed)
        words = self.words
        if self.typed.startswith("--gin.") and self.target.path[0] == "bindings":
            from ..systems.t5x.gin_values import parse_value

            return Object(parse_value(words[0], origin), words[0], origin, verbatim=True)
        if len(words) == 1:
            return Scalar(words[0], WORD, origin)
        if words and words[0].startswith("[") and words[-1].endswith("]") and not words[0].endswith("]"):
            return Scalar(" ".join(words), WORD, origin)  # The shell split an unquoted `[1, 2]`.
        if all(word.endswith(",") for word in words[:-1]):
            words = [word.removesuffix(",") for word in words]
        return Items([Scalar(word, WORD, origin) for word in words], origin)


def is_option(word: str) -> bool:
    """`-1e-3`, `-.5`, `-inf` and `-` are values."""
    if not word.startswith("-") or " " in word.partition("=")[0]:
        return False
    return word.startswith("--") or (word[1:2].isalpha() and word.lower() not in ("-inf", "-infinity"))


class FlagReader:
    """Reads a command line against a schema. Words that are not field flags are left for the application."""

    # Stands where another option was taken out, so that a list does not run on past it. No argument can hold a NUL.
    BREAK = "--\0"

    def __init__(
        self, section: Section, *, others: Collection[str] = (), positionals: bool = False, allow_unknown: bool = False
    ) -> None:
        self.section = section
        self.others = others  # The application's own options, which win a clash.
        self.positionals = positionals
        self.allow_unknown = allow_unknown
        self.flags: list[Flag] = []
        self.left: list[str] = []
        self.problems: list[Problem] = []
        self._fields: dict[str, list[tuple[KeyPath, Field, Section]]] | None = None

    def read(self, words: Sequence[str]) -> None:
        position = 0
        while position < len(words):
            word = words[position]
            position += 1
            if word == "--":
                self.left += words[position - 1 :]
                return
            if word == self.BREAK:
                continue
            typed, equals, attached = word.partition("=")
            if not is_option(word) or self.is_other(typed):
                self.left.append(word)
                continue
            end = position
            while not equals and end < len(words) and not is_option(words[end]):
                end += 1
            following = [attached] if equals else list(words[position:end])
            after = words[end] if end < len(words) and not equals else None
            taken = self._read_flag(typed, following, after, attached=bool(equals))
            position += 0 if equals else taken

    def is_other(self, typed: str) -> bool:
        """`-vv` and `-n4` are the application's if `-v` and `-n` are."""
        return typed in self.others or (not typed.startswith("--") and typed[:2] in self.others)

    def _read_flag(self, typed: str, following: list[str], after: str | None, *, attached: bool) -> int:
        """Read one flag, and return how many words its value took."""
        if self.section.reads_gin and typed.startswith("--gin."):
            return self._read_gin_flag(typed, following[:1])
        targets = self.match(typed)
        negated = not targets and (positive := re.sub(r"(?<=[-.])no[-_]", "", typed, count=1)) != typed
        if negated:
            targets = [target for target in self.match(positive) if "bool" in target.type.kinds]
        if len(targets) != 1:
            return self.unmatched(typed, targets, following)
        target = targets[0]
        if negated:
            if attached:
                self.refuse(typed, "takes no value")
            self.flags.append(Flag(typed, target, ["false"]))
            return 0
        kinds = target.type.kinds
        words = following if target.type.takes_list else following[:1]
        if "bool" in kinds and self.positionals and not attached and words and words[0].lower() not in BOOLEANS:
            words = words if kinds - {"bool", "none"} or words[0] in ("null", "None") else []
        if not words and after and not after.startswith("--") and target.type.takes_text and not self.is_known(after):
            words = [after]  # Text such as `-O2`.
        value = words or self.bare_value(target)
        if value is None:
            hint = "; write [] for an empty list" if target.type.takes_list else ""
            self.refuse(typed, f"needs a value ({target.type}){hint}")
        else:
            self.flags.append(Flag(typed, target, value))
        return len(words)

    def _read_gin_flag(self, typed: str, words: list[str]) -> int:
        from ..systems.t5x.gin_values import parse_value

        try:
            parse_value(words[0] if words else "", Origin(typed))
            self.flags.append(Flag(typed, Target(("bindings", typed.removeprefix("--gin.")), ANY), words))
        except ConfigError as error:
            self.problems += error.problems
        return len(words)

    def is_known(self, word: str) -> bool:
        return word.partition("=")[0] in self.others or bool(self.match(word.partition("=")[0]))

    def bare_value(self, target: Target) -> list[str] | None:
        """What a flag means without a value, or None if it needs one."""
        if target.field and target.field.const is not MISSING:
            return [str(target.field.const)]
        return ["true"] if "bool" in target.type.kinds else None

    def unmatched(self, typed: str, targets: list[Target], following: list[str]) -> int:
        if targets:
            self.refuse(typed, "is ambiguous; use one of " + ", ".join("--" + ".".join(t.path) for t in targets))
        elif typed in _LAUNCHER_FLAGS:
            return len(following[:1])
        elif self.allow_unknown and typed.startswith("--") and typed.strip("-."):
            self.flags.append(Flag(typed, Target(tuple(typed[2:].split(".")), ANY), following or ["true"]))
        else:
            self.refuse(typed, "unknown flag" + self._suggestion(typed))
        return len(following)

    def refuse(self, typed: str, message: str) -> None:
        self.problems.append(Problem(message, origin=Origin(printable(typed, 200))))

    def _suggestion(self, typed: str) -> str:
        parts = typed.lstrip("-").split(".")
        target = follow(self.section.type, parts)
        if target and target.field and not target.field.on_command_line:
            return "; this field is set in files only"
        if self.section.reads_gin:
            return f"; a binding is set with --gin.{typed.lstrip('-')}=VALUE"
        if len(self.problems) > MOST_SUGGESTIONS:
            return ""
        path = suggest(self.section, parts)
        near = closest(typed, [*self.others, *(["--" + ".".join(path)] if path else [])], 0.8)
        near = near or (path and "--" + ".".join(path))  # type: ignore[assignment]
        return f"; did you mean {near}?" if near else ""

    def match(self, typed: str) -> list[Target]:
        """The fields that a flag may name: by full path, by alias, else the shallowest that end with it."""
        name = typed.lstrip("-")
        parts = name.removeprefix(".").split(".")  # `--.output` reaches a field that an option hides.
        if len(parts) > DEPTH:
            raise too_deep(Origin(printable(typed)))
        if not all(parts):
            return []
        exact = follow(self.section.type, parts) if typed.startswith("--") or len(name) == 1 else None
        if exact and exact.type.kind != "section":
            return _settable([exact])
        found = _settable(
            Target(path, field.type, field) for path, field, _ in self.fields().get("-" + name.replace("-", "_"), ())
        )
        if not found and (typed.startswith("--") or len(name) == 1):
            found = self._endings(parts)
        found = [target for target in found if target.type.kind != "section"] or found
        depth = min((len(target.path) for target in found), default=0)
        return list({target.path: target for target in found if len(target.path) == depth}.values())

    def _endings(self, parts: list[str]) -> list[Target]:
        found = []
        for path, _, _ in self.fields().get(parts[0].replace("-", "_"), ()):
            if target := follow(self.section.type, [*path[:-1], *parts]):
                found.append(target)
        return _settable(found)

    def fields(self) -> dict[str, list[tuple[KeyPath, Field, Section]]]:
        """Every field by its name, its old names and (after a hyphen) its aliases. Full paths never need this."""
        if self._fields is None:
            self._fields = {}
            for path, field, section in all_fields(self.section):
                old = [name for name, new in section.moved.items() if new == field.name]
                for name in (field.name, *old, *("-" + alias.lstrip("-").replace("-", "_") for alias in field.aliases)):
                    self._fields.setdefault(name, []).append((path, field, section))
        return self._fields


def _settable(targets: Iterable[Target]) -> list[Target]:
    return [target for target in targets if not target.field or target.field.on_command_line]


def flag_layers(flags: Iterable[Flag]) -> list[Table]:
    return layers_of((flag.key, flag.node()) for flag in flags)


def layers_of(settings: Iterable[tuple[str, Node]]) -> list[Table]:
    """Dotted keys and their values as one layer, or as several where a later one overlaps an earlier."""
    layers: list[Table] = []
    above: set[str] = set()
    for key, node in settings:
        parts = key.split(".")
        parents = [".".join(parts[:length]) for length in range(1, len(parts))]
        if not layers or key in above or any(name in layers[-1].entries for name in (key, *parents)):
            layers.append(Table({}, node.origin))
            above = set()
        layers[-1].entries[Dotted(key)] = node
        above.update(parents)
    return layers
