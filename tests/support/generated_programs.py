"""Small programs for each parser library that runcard reads, with command lines that are right or slightly wrong.

The same seed always gives the same programs, so the real parsers' verdicts can be recorded.
"""

import random
from typing import NamedTuple

LIBRARIES = ["argparse", "argparse", "argparse", "click", "fire", "hf", "tyro", "draccus", "simple_parsing", "runcard"]
LINES_PER_PROGRAM = 12
_FIRST_WORDS = ["max", "num", "train", "eval", "model", "data", "save", "warmup", "hidden", "top"]
_SECOND_WORDS = ["steps", "size", "path", "rate", "name", "mode", "length", "layers", "every", "kind"]
_CHOICES = ("adam", "sgd", "lion")
_DEFAULTS = {"int": "3", "float": "0.5", "str": "'x'", "bool": "False", "choice": "'adam'", "list": None}
_GOOD_WORDS = {"int": ["8", "-2"], "float": ["1e-4", "2", "-0.5"], "str": ["out/a", "7"], "choice": _CHOICES}
_ANNOTATIONS = {"choice": f"Literal{list(_CHOICES)}", "list": "List[int]"}
_IMPORTS = "from dataclasses import dataclass, field\nfrom typing import List, Literal, Optional\n"


class Setting(NamedTuple):
    name: str
    kind: str
    is_required: bool
    flag: str = ""


class Generated(NamedTuple):
    """`files` has main.py and any module that it imports."""

    library: str
    files: dict
    lines: list


def generate(seed):
    rng = random.Random(seed)
    library = LIBRARIES[seed % len(LIBRARIES)]
    names = rng.sample([f"{first}_{second}" for first in _FIRST_WORDS for second in _SECOND_WORDS], rng.randint(4, 8))
    settings = [
        Setting(name, kind := rng.choice(list(_DEFAULTS)), kind in ("int", "str") and rng.random() < 0.3)
        for name in names
    ]
    settings.sort(key=lambda setting: not setting.is_required)
    writer = {"argparse": _argparse, "click": _click, "fire": _fire}.get(library, _with_classes)
    files, settings, leading = writer(library, settings, rng)
    lines = []
    for number in range(LINES_PER_PROGRAM):
        chosen = [setting for setting in settings if setting.is_required or rng.random() < 0.7] or settings[:1]
        groups = [_words_for(setting, library, rng) for setting in chosen]
        rng.shuffle(groups)
        lines.append([*leading, *(mutated(groups, rng) if number > 1 else flattened(groups))])
    return Generated(library, files, lines)


def flattened(groups):
    return [word for group in groups for word in group]


def mutated(groups, rng):
    """Return the words of some flags, each with its values, after one change that may or may not be a mistake."""
    groups = [list(group) for group in groups]
    group = rng.choice(groups)
    flag, place = group[0], rng.randrange(2, max(len(group[0]), 3))
    change = rng.choice(
        ["drop letter", "swap", "prefix", "hyphens", "word", "fraction", "no value", "more", "drop", "join", "new"]
    )
    if change == "drop letter":
        group[0] = flag[:place] + flag[place + 1 :]
    elif change == "swap":
        group[0] = flag[:place] + flag[place + 1 : place + 2] + flag[place : place + 1] + flag[place + 2 :]
    elif change == "prefix":
        group[0] = flag[: max(place, 4)]
    elif change == "hyphens":
        group[0] = "--" + flag[2:].translate(str.maketrans("-_", "_-"))
    elif change in ("word", "fraction"):
        group[1:] = ["many" if change == "word" else "1.5"]
    elif change == "no value":
        del group[1:]
    elif change == "more":
        group.append("4")
    elif change == "drop":
        groups.remove(group)
    elif change == "join" and len(group) == 2:
        group[:] = ["=".join(group)]
    elif change == "new":
        groups.append(["--wandb_entity_name", "lab"])
    return flattened(groups)


def _words_for(setting, library, rng):
    if setting.kind == "bool":
        return [setting.flag, "true"] if library == "draccus" else [setting.flag]
    if setting.kind != "list":
        return [setting.flag, rng.choice(_GOOD_WORDS[setting.kind])]
    if library in ("draccus", "fire"):
        return [setting.flag, "[1,2]"]
    return [setting.flag, "1", "2"]


def _argparse(library, settings, rng):
    joiner, shape = rng.choice("-_"), rng.choice(["plain", "helper", "group", "loop", "commands", "class", "parent"])
    settings = [setting._replace(flag="--" + setting.name.replace("_", joiner)) for setting in settings]
    keywords = {
        "bool": "action='store_true'",
        "choice": "choices=OPTIMIZERS, default='adam'",
        "list": "type=int, nargs='+'",
    }
    rows = []
    for setting in settings:
        last = "required=True" if setting.is_required else f"default={_DEFAULTS[setting.kind]}"
        rows.append((setting.flag, keywords.get(setting.kind, f"type={setting.kind}, {last}")))
    adds = "".join(f"    target.add_argument({flag!r}, {rest})\n" for flag, rest in rows)
    if shape == "loop":
        table = ", ".join(f"({flag[2:]!r}, dict({rest}))" for flag, rest in rows)
        adds = f"    for name, keywords in [{table}]:\n        target.add_argument(f'--{{name}}', **keywords)\n"
    helper = f"OPTIMIZERS = {_CHOICES}\n\ndef add_flags(target):\n{adds}    return target\n"
    made = f"argparse.ArgumentParser(allow_abbrev={rng.random() < 0.8})"
    body = {
        "group": f"parser = {made}\n    add_flags(parser.add_argument_group('all'))",
        "commands": f"parser = {made}\n    commands = parser.add_subparsers(required=True)\n"
        "    commands.add_parser('show')\n    add_flags(commands.add_parser('fit'))",
        "class": "parser = Parser()",
        "parent": "parser = argparse.ArgumentParser(parents=[add_flags(argparse.ArgumentParser(add_help=False))])",
    }.get(shape, f"parser = add_flags({made})")
    subclass = "class Parser(argparse.ArgumentParser):\n    def __init__(self):\n"
    subclass += "        super().__init__()\n        add_flags(self)\n"
    main = f"{subclass}\ndef main():\n    {body}\n    parser.parse_args()\n\nif __name__ == '__main__':\n    main()\n"
    files = {"main.py": f"import argparse\n{helper}\n{main}"}
    if shape in ("helper", "loop"):
        files = {"main.py": f"import argparse\nfrom flags import add_flags\n{main}", "flags.py": helper}
    return files, settings, ["fit"] * (shape == "commands")


def _click(library, settings, rng):
    settings = [setting._replace(flag="--" + setting.name.replace("_", "-")) for setting in settings]
    keywords = {"bool": "is_flag=True", "choice": f"type=click.Choice({_CHOICES})", "list": "type=int, nargs=2"}
    options = ""
    for setting in settings:
        last = "required=True" if setting.is_required else f"default={_DEFAULTS[setting.kind]}"
        options += f"@click.option({setting.flag!r}, {keywords.get(setting.kind, f'type={setting.kind}, {last}')})\n"
    if rng.random() < 0.5:
        return {"main.py": f"import click\n@click.command()\n{options}def cli(**given): pass\ncli()\n"}, settings, []
    text = (
        f"import click\n@click.group()\ndef cli(): pass\n@cli.command()\n{options}def fit_all(**given): pass\ncli()\n"
    )
    return {"main.py": text}, settings, ["fit-all"]


def _fire(library, settings, rng):
    settings = [setting._replace(flag=f"--{setting.name}") for setting in settings]
    parameters = ", ".join(one.name if one.is_required else f"{one.name}={_DEFAULTS[one.kind]}" for one in settings)
    component = rng.choice(["fit", "{'fit': fit}"])
    text = f"import fire\ndef fit({parameters}): pass\nif __name__ == '__main__':\n    fire.Fire({component})\n"
    return {"main.py": text}, settings, ["fit"] * (component != "fit")


def _fields(settings):
    lines = []
    for setting in settings:
        default = f" = {_DEFAULTS[setting.kind] or 'field(default_factory=list)'}"
        lines.append(
            f"    {setting.name}: {_ANNOTATIONS.get(setting.kind, setting.kind)}{default * (not setting.is_required)}\n"
        )
    return "".join(lines)


def _with_classes(library, settings, rng):
    """The last two settings are in a second class, which is a base, a section, or one more class for the parser."""
    outer, inner = settings[:-2], [setting._replace(is_required=False) for setting in settings[-2:]]
    prefix = "" if library in ("hf", "simple_parsing") else "inner."
    section = "" if library == "hf" else "    inner: Inner = field(default_factory=Inner)\n"
    classes = (
        f"{_IMPORTS}\n@dataclass\nclass Inner:\n{_fields(inner)}\n@dataclass\nclass Outer:\n{_fields(outer)}{section}"
    )
    call = {
        "hf": "from transformers import HfArgumentParser\n"
        "HfArgumentParser((Outer, Inner)).parse_args_into_dataclasses()",
        "tyro": "import tyro\ntyro.cli(Outer)",
        "draccus": "import draccus\n@draccus.wrap()\ndef main(config: Outer): pass\nmain()",
        "simple_parsing": "import simple_parsing\nsimple_parsing.parse(Outer)",
        "runcard": "import runcard\nruncard.parse(Outer)",
    }[library]
    files = {"main.py": f"{classes}\n{call}\n"}
    if rng.random() < 0.5:
        files = {"main.py": f"from settings import Inner, Outer\n{call}\n", "settings.py": classes}
    flagged = [one._replace(flag=f"--{one.name}") for one in outer]
    return files, flagged + [one._replace(flag=f"--{prefix}{one.name}") for one in inner], []
