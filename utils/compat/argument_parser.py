"""simple-parsing's ArgumentParser, with config files, origins, and every error in one run.

simple-parsing names the flags and converts their values. Without a file it also makes the objects, so a command line
gives just what it gave there. With one, runcard makes them from the program's defaults, the files and the flags.
"""

from __future__ import annotations

import argparse
import copy
import dataclasses
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ..cli.output import report
from ..problems import ConfigError, Origin, Problem, Severity, problem_at
from ..schema.simple_parsing_fields import key_name
from ..sources.command_line import ImportStop
from ..sources.files import SUFFIXES
from ..sources.nodes import Node, Table
from . import config_option
from .config_option import CONFIG, SPARE_NAME
from .gathering import GatheringParser
from .parser_layers import ParserLayers


class ArgumentParser(GatheringParser):
    """`simple_parsing.ArgumentParser`, with `--config FILE`, origins for `runcard.explain`, and all errors at once."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        self._layers: ParserLayers | None = None  # Only while files take part in a parse.
        self._borrows_layers = False  # They are those of the parser whose sub-command this is.
        super().__init__(*arguments, **options)

    def parse_known_args(self, args: Any = None, namespace: Any = None, attempt_to_reorder: bool = False) -> Any:
        try:
            return super().parse_known_args(args, namespace, attempt_to_reorder)
        except ConfigError as error:
            if self._layers is None:  # It is the program's own.
                raise
            self.error(str(error))
        finally:
            self._layers, self._borrows_layers = None, False

    def format_help(self) -> str:
        if not self._roots():
            return super().format_help()
        if config_option.meaning_of_config(self, self._classes().values()):
            name = SPARE_NAME
        else:
            name = CONFIG
        action = argparse.Action([name], "config", metavar="FILE", help=config_option.HELP, default=argparse.SUPPRESS)
        self._optionals._group_actions.append(action)
        try:
            return super().format_help()
        finally:
            self._optionals._group_actions.remove(action)

    def _roots(self) -> list[Any]:
        return [wrapper for wrapper in self._wrappers if wrapper.parent is None]

    def _classes(self) -> dict[str, type]:
        return {dest: wrapper.dataclass for wrapper in self._roots() for dest in wrapper.destinations}

    def _fields(self, roots: Iterable[Any] = ()) -> Iterator[Any]:
        for root in roots or self._roots():
            for wrapper in (root, *root.descendants):
                yield from wrapper.fields

    def _words(self, args: Any) -> Any:
        ImportStop.before_reading(args)
        words = sys.argv[1:] if args is None else list(args)
        if not self._roots() or not any(str(word).startswith((CONFIG, SPARE_NAME)) for word in words):
            return words
        own = config_option.meaning_of_config(self, self._classes().values())
        commands = set(config_option.command_names(self, self._fields()))
        if own and own != CONFIG:
            _warn_of_abbreviation(config_option.split(words, [CONFIG], commands).files, own)
        files, words, lacks_a_file = config_option.split(words, [SPARE_NAME] if own else [CONFIG, SPARE_NAME], commands)
        if lacks_a_file:
            self._complain(f"argument {CONFIG}: expected one argument")
        if files and self._layers:
            self._layers.add_files_of_command(self._roots()[0].dest, files)
        elif files:
            self._layers = ParserLayers(self._classes())
            self._layers.add_files(files)
        return words

    def _entered(self, action: argparse.Action, name: str, parser: GatheringParser) -> None:
        super()._entered(action, name, parser)
        if self._layers and self._layers.path_of(action.dest) and isinstance(parser, ArgumentParser):
            self._layers.add_command(action.dest, name)
            parser._layers, parser._borrows_layers = self._layers, True

    def _preprocessing(self, args: Sequence[str] = (), namespace: Any = None) -> None:
        if self._layers and not self._borrows_layers:
            self._add_defaults(self._layers)
        self._choose_subgroups(self._roots())
        super()._preprocessing(args, namespace)

    def _add_arguments(self, *arguments: Any, **options: Any) -> Any:
        """simple-parsing calls this for each subgroup that is chosen, which may hold further ones."""
        wrapper = super()._add_arguments(*arguments, **options)
        self._choose_subgroups([wrapper])
        return wrapper

    def _choose_subgroups(self, wrappers: list[Any]) -> None:
        """What a file chooses becomes the default, since the choice decides which flags there are."""
        if self._layers is None or self._preprocessing_done:
            return
        for field in self._fields(wrappers):
            if field.is_subgroup and (key := _chosen_key(field, self._layers.node_at(field.dest))) is not None:
                field.field = copy.copy(field.field)  # The class's own field stays as it is.
                field.field.metadata = {**field.field.metadata, "subgroup_default": key}
                field.set_default(None)

    def _add_defaults(self, layers: ParserLayers) -> None:
        for wrapper in self._roots():
            for dest, default in zip(wrapper.destinations, wrapper.defaults, strict=False):
                if dataclasses.is_dataclass(default):
                    layers.add_default(dest, default)
            if isinstance(wrapper.default, dict):
                layers.add_default(wrapper.dest, wrapper.default)

    def _postprocessing(self, parsed_args: argparse.Namespace) -> argparse.Namespace:
        if self._layers:
            return self._with_files(self._layers, parsed_args)
        self._complain_of_missing([action for action in self._lifted if action not in self._given])
        if not self._roots():
            return super()._postprocessing(parsed_args)
        layers = ParserLayers(self._classes())
        self._add_defaults(layers)
        self._add_flags(layers, parsed_args)
        if self._has_failed():
            return parsed_args
        namespace = super()._postprocessing(parsed_args)
        made = {dest: getattr(namespace, dest, None) for dest in self._classes()}
        self._report(layers.adopt({dest: value for dest, value in made.items() if dataclasses.is_dataclass(value)}))
        return namespace

    def _with_files(self, layers: ParserLayers, namespace: argparse.Namespace) -> argparse.Namespace:
        if self._borrows_layers:
            from_files = []
        else:
            from_files = self._set_plain_options(layers, namespace)
        missing = [action for action in self._lifted if action not in self._given and action not in from_files]
        if layers.stack.complete:
            self._complain_of_missing([action for action in missing if not layers.node_at(action.dest)])
        self._add_flags(layers, namespace)
        if not self._has_failed():
            self._remove_subgroups_from_namespace(namespace)
        for field in self._fields():
            vars(namespace).pop(field.dest, None)
        if self._borrows_layers:
            return namespace
        if any(argparse.SUPPRESS in wrapper.defaults for wrapper in self._roots()):
            self._complain(f"argument {CONFIG}: cannot be honoured for a class with default=argparse.SUPPRESS")
        instances, problems = layers.built(constructs=not self._has_failed())
        self._report(problems)
        vars(namespace).update(instances)
        return namespace

    def _set_plain_options(self, layers: ParserLayers, namespace: argparse.Namespace) -> list[argparse.Action]:
        """A file may also set what `add_argument` declared. Returns the options that it did."""
        plain = [action for action in self._actions if action.option_strings and not layers.path_of(action.dest)]
        nodes = {dest: layers.take(dest) for dest in {action.dest for action in plain} - {"help", argparse.SUPPRESS}}
        given = {action.dest for action in self._given}
        found = [action for action in plain if nodes.get(action.dest) and action.dest not in given]
        for action in found:
            node = nodes[action.dest]
            assert node
            try:
                setattr(namespace, action.dest, config_option.option_value(self, action, node))
            except argparse.ArgumentError as error:
                self._complain(f"{node.origin}: {action.dest}: {error.message}")
        return found

    def _add_flags(self, layers: ParserLayers, namespace: argparse.Namespace) -> None:
        """The values that the command line gave, as simple-parsing would hand them to the constructors."""
        given = {action.dest: words for action, words in self._given.items()}
        for field in self._fields():
            value = getattr(namespace, field.dest, None)
            flag = field.option_strings[-1]
            if field.dest not in given or field.dest in self._refused:
                continue
            if field.is_subgroup:
                layers.add_choice(field.dest, key_name(value), flag)
            elif field.is_subparser and self._layers is None:
                layers.add_flag(field.dest, value, given[field.dest][0])
            elif not field.is_subparser:
                arguments: dict[str, dict[str, Any]] = defaultdict(dict)
                field(parser=self, namespace=namespace, values=value, constructor_arguments=arguments)
                for parent, by_name in arguments.items():
                    self._report(layers.add_flag(f"{parent}.{field.name}", by_name[field.name], flag))

    def _report(self, problems: Iterable[Problem]) -> None:
        for problem in problems:
            if problem.warning:
                report([problem])
            else:
                self._complain(str(problem))


def _chosen_key(field: Any, node: Node | None) -> Any:
    """The key of the subgroup that a node stands for: the one that it names, else the first of its class."""
    if not isinstance(node, Table) or node.section is None:
        return None
    keys = [key for key, cls in field.field.metadata["subgroup_dataclass_types"].items() if cls is node.section.cls]
    named = [key for key in keys if key_name(key) == node.preset]
    return next(iter(named or keys), None)


def _warn_of_abbreviation(values: list[str], option: str) -> None:
    if any(value.lower().endswith(SUFFIXES) for value in values):
        message = f"is short for {option} in this program; a config file is given with {SPARE_NAME}"
        report([problem_at("doubtful-value", Origin(CONFIG), (), message, severity=Severity.WARNING)])
