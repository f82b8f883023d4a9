"""Print a script that completes commands, flags, choices and file names in bash or zsh.

The field flags are those of the schema given here.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..problems import refusal
from ..schema.docstrings import field_help
from ..schema.paths import all_fields
from ..schema.sections import Section
from ..schema.types import Type
from ..sources.command_line import Option
from ..sources.flags import FlagNames
from ..systems import SYSTEMS
from .commands import COMMANDS, SCHEMA, command_options
from .request import Request
from .shells import FILES, FOLDERS, NO_VALUE, Command, Word, bash_script, zsh_script

USAGE = "{bash,zsh} [--schema SCHEMA] [--prog NAME]"
OPTIONS = [
    Option("shell", "The shell.", choices=["bash", "zsh"]),
    Option("--prog", "The command to complete. The default is runcard.", "NAME", default="runcard"),
]
_WITHOUT_FIELDS = ("schema", "completion", "rules")


def run(request: Request) -> int:
    options = request.options
    if options.shell is None:
        raise refusal("usage", "completion takes the name of a shell: bash or zsh")
    if not re.fullmatch(r"[\w./-]+", options.prog):
        raise refusal("usage", "--prog: takes the name of one command")
    commands = [_command(name, summary) for name, summary in {"": "", **COMMANDS}.items()]
    write = bash_script if options.shell == "bash" else zsh_script
    print(write(options.prog, commands, list(_field_flags(request.section_alone()))), end="")
    return 0


def _command(name: str, summary: str) -> Command:
    options = command_options(name)
    flags = [Word(option.name, option.help, _option_values(option)) for option in options if not option.is_positional]
    choices = [choice for option in options if option.is_positional for choice in option.choices]
    return Command(name, summary, flags, " ".join(choices) or FILES, name not in _WITHOUT_FIELDS)


def _option_values(option: Option) -> str:
    if option.is_switch:
        return NO_VALUE
    if option is SCHEMA:
        return " ".join([*SYSTEMS, FILES])
    return {"FILE": FILES, "DIR": FOLDERS, "DIRS": FOLDERS}.get(option.metavar) or " ".join(option.choices)


def _field_flags(section: Section) -> Iterator[Word]:
    names = FlagNames(section)
    for path, field, owner in all_fields(section):
        flag = ".".join(path)
        if field.on_command_line and field.type.kind != "section" and re.fullmatch(r"[\w.]+", flag):
            stands_for = [target.path for target in names.match(f"--{field.name}")]
            ending = f"--{field.name}" if stands_for == [path] else ""
            yield Word(f"--{flag}", field_help(owner, field), _field_values(field.type), ending)


def _field_values(type_: Type) -> str:
    words = [choice for option in type_.options for choice in option.choices if re.fullmatch(r"[\w.+/-]+", choice)]
    if "bool" in type_.kinds:
        words += ["true", "false"]
    if words and "none" in type_.kinds:
        words.append("null")
    if type_.takes_text:
        words.append(FILES)
    return " ".join(words)
