"""A parser that goes on after a bad argument, so that one run reports them all. The messages stay argparse's."""

from __future__ import annotations

import argparse
import contextlib
from collections.abc import Iterator, Sequence
from typing import Any, NoReturn

from ..cli.parser import SimpleParser
from ..problems import closest
from ..sources.command_line import is_option


class Errors:
    """Those of one command line. The parsers of its sub-commands share them."""

    def __init__(self, parser: argparse.ArgumentParser) -> None:
        self.messages: list[str] = []
        self.parser = parser  # The one whose usage is shown.
        self.options: list[str] = []  # Of each parser that took part, for suggestions.


class GatheringParser(SimpleParser):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        self._errors: Errors | None = None  # None outside a parse.
        self._outer: GatheringParser | None = None  # The parser that has handed it a sub-command's words.
        self._given: dict[argparse.Action, list[str]] = {}
        self._lifted: list[argparse.Action] = []  # Required ones, which argparse would stop at.
        self._refused: set[str] = set()  # The destinations of those that were given bad values.
        self._takes_every_word = False
        super().__init__(*arguments, **options)

    def parse_args(self, args: Any = None, namespace: Any = None) -> Any:
        self._takes_every_word = True
        try:
            return super().parse_args(args, namespace)
        finally:
            self._takes_every_word = False

    def parse_known_args(self, args: Any = None, namespace: Any = None, attempt_to_reorder: bool = False) -> Any:
        outer = self._outer
        errors = self._errors = (outer and outer._errors) or Errors(self)
        self._given, self._refused = {}, set()
        try:
            namespace, left = super().parse_known_args(self._words(args), namespace, attempt_to_reorder)
        finally:
            self._require(True)
            self._errors, self._outer, self._lifted = None, None, []
        errors.options += self._option_string_actions
        if left and self._takes_every_word:
            errors.messages.append(_unrecognized(left, errors.options))
        if errors.messages and outer is None:
            self._fail(errors)
        return namespace, left

    def _words(self, args: Any) -> Any:
        """The words that are for simple-parsing."""
        return args

    def _entered(self, action: argparse.Action, name: str, parser: GatheringParser) -> None:
        """Called before the parser of a sub-command gets its words."""
        parser._outer = self

    def _complain(self, message: str) -> None:
        assert self._errors
        if not self._errors.messages:
            self._errors.parser = self
        self._errors.messages.append(message)

    def _has_failed(self) -> bool:
        return bool(self._errors and self._errors.messages)

    def _fail(self, errors: Errors) -> NoReturn:
        text = "\n".join(dict.fromkeys(errors.messages))
        if not self.exit_on_error:
            raise argparse.ArgumentError(None, text)
        errors.parser.error(text)

    def error(self, message: str) -> NoReturn:
        """argparse calls this for what it cannot go on from, such as two options that exclude each other."""
        self._require(True)
        super().error("\n".join([*(self._errors.messages if self._errors else ()), message]))

    def _preprocessing(self, args: Sequence[str] = (), namespace: Any = None) -> None:
        super()._preprocessing(args, namespace)
        if self._errors and not self._lifted:
            self._lifted = [action for action in self._actions if action.required]
            self._require(False)

    def _require(self, is_required: bool) -> None:
        for action in self._lifted:
            action.required = is_required

    @contextlib.contextmanager
    def _as_declared(self) -> Iterator[None]:
        self._require(True)
        try:
            yield
        finally:
            self._require(False)

    def format_usage(self) -> str:
        with self._as_declared():
            return super().format_usage()

    def format_help(self) -> str:
        with self._as_declared():
            return super().format_help()

    def _complain_of_missing(self, missing: list[argparse.Action]) -> None:
        if missing:
            names = (argparse._get_action_name(action) or action.dest for action in missing)
            self._complain("the following arguments are required: " + ", ".join(names))

    def _match_argument(self, action: argparse.Action, arg_strings_pattern: str) -> int:
        try:
            return super()._match_argument(action, arg_strings_pattern)
        except argparse.ArgumentError as error:
            if self._errors is None:
                raise
            self._complain(str(error))
            self._refused.add(action.dest)
            return len(arg_strings_pattern) - len(arg_strings_pattern.lstrip("A"))  # The words that it did get.

    def _get_values(self, action: argparse.Action, arg_strings: list[str]) -> Any:
        """argparse skips an action whose values are SUPPRESS."""
        if self._errors is None:
            return super()._get_values(action, arg_strings)
        if arg_strings or action.option_strings or action.nargs == argparse.REMAINDER or action in self._lifted:
            self._given[action] = list(arg_strings)
        if action.dest in self._refused:
            return argparse.SUPPRESS
        try:
            values = super()._get_values(action, arg_strings)
        except argparse.ArgumentError as error:
            self._complain(str(error) + _near_choice(action, arg_strings))
            self._refused.add(action.dest)
            return argparse.SUPPRESS
        if isinstance(action, argparse._SubParsersAction):
            parser = action.choices[values[0]]
            if isinstance(parser, GatheringParser):
                self._entered(action, values[0], parser)
        return values


def _near_choice(action: argparse.Action, words: list[str]) -> str:
    if words:
        choices = [choice for choice in action.choices or () if isinstance(choice, str)]
    else:
        choices = []
    if choices and words[0] not in choices:
        near = closest(words[0], choices)
    else:
        near = None
    return f"; did you mean {near}?" if near else ""


def _unrecognized(words: list[str], options: list[str]) -> str:
    near = (closest(word.partition("=")[0], options, 0.8) for word in words if is_option(word))
    meant = ", ".join(dict.fromkeys(option for option in near if option))
    return f"unrecognized arguments: {' '.join(words)}" + (f"; did you mean {meant}?" if meant else "")
