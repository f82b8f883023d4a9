"""A program's flags, as layers over its config file."""

from __future__ import annotations

import re

from ...keytables.arguments import ArgumentReader, Flag, after, at
from ...keytables.nearness import guess
from ...problems import Origin, Problem, Severity, amended, problem_at
from ...sources.command_line import CommandLine
from ...sources.flag_reader import FlagReader
from ...sources.flags import flag_layers
from ...sources.nodes import PLAIN, Argument, Dotted, Node, Scalar, Table, Unknown, moved_to
from ...sources.stack import Stack
from ..base import System
from ..tables.system import TableSystem
from .programs import Use

_ADDED_BY_LAUNCHERS = ("--local_rank", "--local-rank")


class FlagLayers:
    """Adds the layers to the stack. A program that is only guessed at gets warnings about its flags, and no errors."""

    def __init__(self, system: System, use: Use, origin: Origin, stack: Stack) -> None:
        self.use = use
        self.origin = origin
        self.stack = stack
        self.problems: list[Problem] = []
        self.not_checked: dict[str, str] = {}
        self.more_flags: Unknown | None = None
        if isinstance(system, TableSystem):
            self._of_table(system)
        else:
            self._of_class(system)
        if use.certainty == "guess":
            self.problems = [
                amended(problem, severity=Severity.WARNING)
                for problem in self.problems
                if problem.code != "unexpected-argument"
            ]

    def _of_table(self, system: TableSystem) -> None:
        if not system.takes_flags:
            self.stack.layers.append(Table({}, self.origin))
            return
        has_all = self.use.certainty == "known" or system.program_classes is not None
        reader = ArgumentReader(system, system.whole_level(), passes_strangers=not has_all)
        flags = [flag for flag in self.use.flags if has_all or self._is_the_frameworks(flag, system)]
        leading = list(self.use.leading)
        if system.name == "vllm" and leading:  # The model comes first.
            flags.insert(0, Flag("--model", leading[0].origin, [leading.pop(0)]))
        if system.name == "llamafactory":
            leading = self._overrides(leading)
        layer = reader.layer(flags, self.origin)
        if self.use.certainty == "known":
            reader.left_over(leading, "")
        reader.note_unknown(
            [*leading, *(word for flag in self.use.flags if flag not in flags for word in flag.words[1:])]
        )
        self.stack.layers.append(layer)
        self.problems += [
            *reader.problems,
            *(one for flag in reader.strangers for one in self._near_miss(flag, system)),
        ]
        self.more_flags = reader.more_flags

    def _is_the_frameworks(self, flag: Flag, system: TableSystem) -> bool:
        """A script that uses Trainer has flags of its own, and some have the names of TRL's."""
        if system.name != "trainer":
            return True
        name = flag.name.lstrip("-").replace("-", "_")
        if re.search(rf"(?m)^\s+{re.escape(name)}\s*:.*=|[\"']--{re.escape(name)}[\"']", self.use.source):
            return name == "model_name_or_path"
        uses_trl = re.search(r"\btrl\b", self.use.source) or any(one.system == "trainer" for one in self.use.configs)
        retired = system.successors.get(name)
        match = system.whole_level().match(name)
        package = match.group.table.package if match else retired.package if retired else ""
        return package != "trl" or name == "model_name_or_path" or bool(uses_trl)

    def _near_miss(self, flag: Flag, system: TableSystem) -> list[Problem]:
        name = flag.name.lstrip("-").replace("-", "_")
        names = (
            system.table().groups["TrainingArguments"].names if system.name == "trainer" else system.top_level_names()
        )
        near = guess(name, tuple(one for one in names if one != "local_rank"))
        if not near or not near.is_sure or near.name == name or flag.name in _ADDED_BY_LAUNCHERS:
            return []
        meant = system.whole_level().groups[0].spelt(near.name)
        message = f"{flag.name} is no flag of {system.title}'s; did you mean --{meant.lstrip('-')}?"
        is_sure = bool(self.use.source) or system.name == "axolotl"
        return [problem_at("unknown-flag", flag.origin, (), message, severity=Severity.error_if(is_sure))]

    def _overrides(self, words: list[Argument]) -> list[Argument]:
        """LLaMA-Factory takes `key=value` after its file, and reads the value as YAML. The other words are returned."""
        entries: dict[str, Node] = {}
        others = []
        for word in words:
            if key := re.match(r"([A-Za-z_][\w.]*)=", word.start if isinstance(word, Unknown) else word.text):
                value = at(after(word, key.end()), word.origin)
                is_plain = not isinstance(value, Unknown) and not value.text.startswith(("[", "{"))
                entries[Dotted(key[1])] = Scalar(value.text, PLAIN, word.origin) if is_plain else value
            else:
                others.append(word)
        self.stack.layers += [Table(entries, self.origin)] if entries else []
        return others

    def _of_class(self, system: System) -> None:
        """A flag that names no field is only a problem if the user has said that the program reads this class."""
        for flag in self.use.flags:
            if unknown := next((word for word in flag.words if isinstance(word, Unknown)), None):
                self.not_checked[f"{flag.name} was left out"] = unknown.reason
                continue
            texts = [word.text for word in flag.words]
            reader = FlagReader(system.schema())
            reader.read(
                CommandLine([f"{flag.name}={texts[0]}", *texts[1:]] if flag.is_joined else [flag.name, *texts], ())
            )
            for found in reader.flags:
                found.node = moved_to(found.node, flag.origin)
            self.stack.layers += flag_layers(reader.flags)
            if self.use.certainty != "guess":
                self.problems += [
                    amended(one, origin=flag.origin, message=f"{flag.name}: {one.message}") for one in reader.problems
                ]
        self.stack.layers += [] if self.stack.layers else [Table({}, self.origin)]
