"""A command line, split into the command's own options and field flags. simple-parsing's parser parses both."""

from __future__ import annotations

import functools
import os
import re
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NoReturn

from ..problems import ConfigError, Origin, Problem, printable
from ..sources.files import Stack
from ..sources.flags import Flag, FlagReader, flag_layers, is_option

if TYPE_CHECKING:
    import argparse


def new_parser(prog: str | None = None, description: str | None = None) -> argparse.ArgumentParser:
    """A parser that raises a ConfigError, and leaves `--help` until the schema and its files are known."""
    import simple_parsing

    def refuse(message: str) -> NoReturn:
        raise ConfigError(message.removeprefix("argument "))

    parser: argparse.ArgumentParser = simple_parsing.ArgumentParser(
        prog=prog, description=description, add_help=False, allow_abbrev=False
    )
    # argparse makes a formatter for every argument. Without a width, the first one imports shutil to ask the terminal.
    parser.formatter_class = lambda prog: simple_parsing.SimpleHelpFormatter(prog, width=80)
    parser.error = refuse  # type: ignore[method-assign]
    return parser


def add_config_options(parser: argparse.ArgumentParser, *, without: Sequence[str] = (), gin: bool = True) -> None:
    """The options that every program has. Those in `without` belong to somebody else."""
    options: dict[str, dict[str, Any]] = {
        "--config": {
            "action": "append",
            "metavar": "FILE",
            "help": "A config file; repeat it for more, and later ones win. - is standard input.",
        },
        "--preset": {"metavar": "NAME", "help": "The entry to take from a file of presets."},
        "--allow-unknown": {"action": "store_true", "help": "Warn about unknown keys instead of refusing them."},
    }
    if gin:
        options["--gin_search_paths"] = {
            "action": "append",
            "metavar": "DIRS",
            "help": "Folders, with commas, in which to look for a gin file's includes.",
        }
    parser.set_defaults(gin_search_paths=None, config=None, preset=None, allow_unknown=False, help=False)
    if names := [name for name in ("-h", "--help") if name not in without]:
        parser.add_argument(
            *names, action="store_true", dest="help", help="Show this help, with the values that the files give."
        )
    for name, settings in options.items():
        if name not in without:
            parser.add_argument(name, **settings)


def positive(text: str) -> int:
    """The type of an option that counts."""
    import argparse

    if not (text.isascii() and text.isdigit() and len(text) < 8 and int(text) > 0):
        raise argparse.ArgumentTypeError(f'"{printable(text)}" is not a whole number from 1 to 9999999')
    return int(text)


def options_of(parser: argparse.ArgumentParser) -> dict[str, argparse.Action]:
    """A parser's options by name, with those of its subcommands."""
    found: dict[str, argparse.Action] = {}
    for action in parser._actions:
        found |= dict.fromkeys(action.option_strings, action)
        if action.nargs == "A..." and isinstance(action.choices, dict):
            for inner in action.choices.values():
                found |= options_of(inner)
    return found


def has_positionals(parser: argparse.ArgumentParser) -> bool:
    return any(not action.option_strings for action in parser._actions)


def system_arguments() -> list[str]:
    """`sys.argv` without the program's name. The arguments of a notebook's kernel are not the user's."""
    return [] if re.search(r"kernel_launcher|ipykernel", sys.argv[0] if sys.argv else "") else sys.argv[1:]


def as_words(argv: Sequence[str] | None) -> list[str]:
    if isinstance(argv, str):
        import shlex

        return shlex.split(argv)
    return (
        system_arguments() if argv is None else [os.fspath(w) if isinstance(w, os.PathLike) else str(w) for w in argv]
    )


def parse_own(parser: argparse.ArgumentParser, argv: Sequence[str]) -> tuple[argparse.Namespace, list[str]]:
    """Parse the parser's own options and positional arguments, and return the other words."""
    options = options_of(parser)
    spellings = {name.replace("_", "-"): name for name in options}
    own: list[str] = []
    positionals: list[str] = []
    rest: list[str] = []
    takes_positionals = after_own = has_positionals(parser)
    position = 0
    while position < len(argv):
        word = argv[position]
        position += 1
        name, equals, value = word.partition("=")
        name = spellings.get(name.replace("_", "-"), name)
        if word == "--":
            rest += argv[position - 1 :]
            break
        if name not in options:
            after_own = after_own and not is_option(word)
            (positionals if after_own else rest).append(word)
            continue
        following = argv[position] if position < len(argv) else "--"
        takes_next = following != "--" and (not following.startswith("--") or options[name].metavar == "OPTION")
        if not equals and options[name].nargs != 0 and takes_next:
            equals, value = "=", following
            position += 1
        own.append(name + equals + value)
        after_own = takes_positionals
        rest.append(FlagReader.BREAK)
    return parser.parse_args([*positionals, *own]), rest


def add_flags(stack: Stack, reader: FlagReader) -> None:
    """Put the flags that a reader found on top of a stack."""
    stack.problems += reader.problems
    stack.layers += flag_layers(parsed(reader.flags))


def parsed(flags: list[Flag]) -> list[Flag]:
    """Parse the flags as `--full.path=value`. Only they are registered, so a large schema costs nothing here."""
    if not flags:
        return flags
    parser = _flag_parser(frozenset(flag.key for flag in flags))
    words = [f"--{flag.key}={word}" for flag in flags for word in flag.words]
    # Some versions of argparse drop a value of "--".
    values = iter(value if isinstance(value, str) else "--" for value in parser.parse_args(words).values or ())
    return [Flag(flag.typed, flag.target, [next(values) for _ in flag.words]) for flag in flags]


@functools.lru_cache(maxsize=32)
def _flag_parser(keys: frozenset[str]) -> argparse.ArgumentParser:
    parser = new_parser()
    for key in keys:
        parser.add_argument(f"--{key}", action="append", dest="values", metavar="VALUE")
    return parser


def unexpected(words: Sequence[str]) -> list[Problem]:
    """Problems for the words that nothing took."""
    problems = []
    for word in words:
        hint = ""
        if re.match(r"[+\w.-]+=", word):
            hint = f"; did you mean --{printable(word.lstrip('+-'))}?"
        elif word.lower().endswith((".yaml", ".yml", ".json", ".gin")):
            hint = f"; did you mean --config {printable(word)}?"
        elif word[:1] in ("\u2013", "\u2014"):
            hint = "; it starts with a typographic dash, not with --"
        problems.append(Problem(f"unexpected argument{hint}", origin=Origin(printable(word) or '""')))
    return problems
