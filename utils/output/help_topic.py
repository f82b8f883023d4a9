"""`--help attention`: only the flags that have a word in their name, or failing that in their text."""

from __future__ import annotations

import argparse
from collections.abc import Callable

from ..problems import did_you_mean, printable


def keep_matching(parser: argparse.ArgumentParser, topic: str) -> str | None:
    """Take all other flags out of a parser's help. If none is left, return a line to show instead."""
    sought = _plain(topic)
    groups = parser._action_groups
    actions = [action for group in groups for action in group._group_actions]
    texts: list[Callable[[argparse.Action], str]] = [_names_of, lambda action: action.help or ""]
    for text_of in texts:
        if matching := {id(action) for action in actions if sought in _plain(text_of(action))}:
            for group in groups:
                group._group_actions = [action for action in group._group_actions if id(action) in matching]
            parser._action_groups = [group for group in groups if group._group_actions]
            parser.usage, parser.description, parser.epilog = argparse.SUPPRESS, None, None
            return None
    words = {word for action in actions for name in action.option_strings for word in name.lstrip("-").split(".")}
    return f'no flag is about "{printable(topic)}"{did_you_mean(sought, words) or "; --help alone lists them all"}\n'


def _names_of(action: argparse.Action) -> str:
    return " ".join(action.option_strings)


def _plain(text: str) -> str:
    return text.lower().replace("-", "_")
