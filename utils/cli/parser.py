"""simple-parsing's parser, as the commands use it. Only a run that needs a parser imports this."""

from __future__ import annotations

import argparse
from typing import Any, NoReturn

import simple_parsing

from ..problems import refusal


class SimpleParser(simple_parsing.ArgumentParser):
    def add_argument_group(self, *arguments: Any, **options: Any) -> Any:
        """simple-parsing's own method passes on `prefix_chars`, of which Python 3.14 warns."""
        return argparse.ArgumentParser.add_argument_group(self, *arguments, **options)


def new_parser(prog: str | None, description: str | None) -> argparse.ArgumentParser:
    """A parser that raises a ConfigError, and leaves `--help` until the schema and its files are known."""

    def refuse(message: str) -> NoReturn:
        raise refusal("usage", message.removeprefix("argument "))

    parser = SimpleParser(prog=prog, description=description, add_help=False, allow_abbrev=False)
    # argparse makes a formatter for every argument. Without a width, the first one imports shutil to ask the terminal.
    parser.formatter_class = lambda prog: simple_parsing.SimpleHelpFormatter(prog, width=80)
    parser.error = refuse  # type: ignore[method-assign]
    return parser
